function values = fitted(values, shape)
%FITTED A real array of this size, or one number for all of it, as single.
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
