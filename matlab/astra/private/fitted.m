function values = fitted(values, shape)
%FITTED Converts a real array of the given size to single, or fills that size with one number.
if ~(isnumeric(values) || islogical(values)) || ~isreal(values)
    refuse('The data is complex or of class %s, but must be real.', class(values));
end
values = single(full(values));
if isscalar(values)
    values = repmat(values, shape);
elseif ndims(values) > numel(shape) || ~isequal(size(values, 1:numel(shape)), shape)
    refuse('The data has size %s, but its geometry needs %s.', mat2str(size(values)), mat2str(shape));
end
end
