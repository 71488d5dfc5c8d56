function value = characters(value)
%CHARACTERS Turns MATLAB's strings into character rows, which the MEX API can read. Anything else stays as it is.
if isstring(value) && isscalar(value)
    value = char(value);
elseif isstring(value)
    value = cellstr(value);
end
end
