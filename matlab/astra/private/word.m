function text = word(text, name)
%WORD Requires text, and returns it as characters.
text = raysum.internal.characters(text);
if ~ischar(text) || ~isrow(text)
    refuse('%s is of class %s, but must be text.', name, class(text));
end
end
