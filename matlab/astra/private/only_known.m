function options = only_known(options, known, owner)
%ONLY_KNOWN Drops the options that are not KNOWN. As in ASTRA, they only warn.
names = fieldnames(options);
unknown = names(~cellfun(@(name) any(strcmp(name, known)), names));
if ~isempty(unknown)
    warning('raysum:astra:unknownOption', '%s ignores the option %s.', owner, strjoin(unknown(:).', ', '));
    options = rmfield(options, unknown);
end
end
