function value = option(options, name, default)
%OPTION The value of an option. A logical default makes it logical, and a numeric one makes it numeric.
value = default;
if ~isfield(options, name)
    return
end
value = options.(name);
if islogical(default) && ischar(value)
    if ~any(strcmpi(value, {'yes', 'true', 'on', '1', 'no', 'false', 'off', '0'}))
        refuse('%s is ''%s'', but must be ''yes'' or ''no''.', name, value);
    end
    value = any(strcmpi(value, {'yes', 'true', 'on', '1'}));
elseif isnumeric(default) && ischar(value)
    value = str2double(value);
elseif ischar(default)
    value = word(value, name);
elseif ~isnumeric(value) && ~islogical(value)
    refuse('%s is of class %s, but must be numeric.', name, class(value));
else
    value = cast(value, class(default));
end
end
