function value = option(options, name, default)
%OPTION The value of an option: text, a logical or one number, like the default. The default [] stands for a number.
if ~isfield(options, name)
    value = default;
    return
elseif ischar(default)
    value = word(options.(name), name);
    return
end
given = options.(name);
if ~ischar(given) && ~isnumeric(given) && ~islogical(given)
    refuse('%s is of class %s, but must be numeric.', name, class(given));
elseif ~ischar(given)
    value = double(given);
elseif islogical(default) && any(strcmpi(given, {'yes', 'true', 'on', 'no', 'false', 'off'}))
    value = any(strcmpi(given, {'yes', 'true', 'on'}));
else
    value = str2double(given);
end
if islogical(default)
    if ~isequal(value, 0) && ~isequal(value, 1)
        refuse('%s is %s, but must be true, false, ''yes'' or ''no''.', name, shown(given));
    end
    value = logical(value);
elseif ~isscalar(value) || ~isreal(value) || isnan(value)
    refuse('%s is %s, but must be one real number.', name, shown(given));
end
end

function text = shown(value)
if ischar(value) && isrow(value)
    text = ['''' value ''''];
elseif isscalar(value)
    text = mat2str(value);
else
    text = ['of size ' mat2str(size(value))];
end
end
