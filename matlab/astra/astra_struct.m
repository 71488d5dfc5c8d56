function config = astra_struct(type)
%ASTRA_STRUCT The start of a configuration. Options may go under option or options.
config = struct('type', word(type, 'The type'), 'options', struct());
end
