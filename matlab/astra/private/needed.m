function value = needed(record, name)
%NEEDED Returns a field of a geometry or a configuration, and refuses one that lacks it.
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
