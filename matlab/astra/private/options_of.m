function options = options_of(record, own)
%OPTIONS_OF The options of a geometry or configuration, from all four fields that may hold them. Empty ones are unset.
%   With OWN, the names of a configuration's own fields, any other field counts as an option too.
holders = {'Options', 'Option', 'options', 'option'};
options = struct();
if nargin > 1
    options = merged(options, rmfield(record, intersect(fieldnames(record), [own, holders])));
end
for holder = holders
    if isfield(record, holder{1}) && ~isempty(record.(holder{1}))
        given = record.(holder{1});
        if ~isstruct(given)
            refuse('The field %s is of class %s, but must be a struct.', holder{1}, class(given));
        end
        options = merged(options, given);
    end
end
if isfield(options, 'GPUIndex')
    options.GPUindex = options.GPUIndex;
    options = rmfield(options, 'GPUIndex');
end
end

function options = merged(options, given)
for name = fieldnames(given).'
    if ~isempty(given.(name{1}))
        options.(name{1}) = raysum.internal.characters(given.(name{1}));
    end
end
end
