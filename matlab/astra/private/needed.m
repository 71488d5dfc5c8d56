function value = needed(record, name)
%NEEDED A field that a geometry or a configuration must have.
if ~isstruct(record) || ~isscalar(record)
    refuse('A geometry or configuration must be one struct, but is a %s of size %s.', ...
           class(record), mat2str(size(record)));
elseif ~isfield(record, name)
    refuse('The field %s is missing.', name);
end
value = record.(name);
if isnumeric(value)
    value = double(value);
end
end
