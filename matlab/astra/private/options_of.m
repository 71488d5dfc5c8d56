function options = options_of(record)
%OPTIONS_OF The options of a geometry or configuration, from all four fields that may hold them.
options = struct();
for holder = {'Options', 'Option', 'options', 'option'}
    if isfield(record, holder{1}) && ~isempty(record.(holder{1}))
        given = record.(holder{1});
        if ~isstruct(given)
            refuse('The field %s is of class %s, but must be a struct.', holder{1}, class(given));
        end
        for name = fieldnames(given).'
            options.(name{1}) = raysum.internal.characters(given.(name{1}));
        end
    end
end
if isfield(options, 'GPUIndex')
    options.GPUindex = options.GPUIndex;
    options = rmfield(options, 'GPUIndex');
end
end
