function warn_of_unknown(options, known, owner)
%WARN_OF_UNKNOWN As in ASTRA, an option that is not known only warns.
unknown = setdiff(fieldnames(options), known);
if ~isempty(unknown)
    warning('raysum:astra:unknownOption', '%s ignores the option %s.', owner, strjoin(unknown(:).', ', '));
end
end
