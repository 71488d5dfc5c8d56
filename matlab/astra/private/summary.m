function text = summary(id)
%SUMMARY One line about an object.
object = objects('get', '', id);
text = sprintf('%-3d %s %s', id, object.kind, object.type);
if isfield(object, 'values')
    text = [text ' ' mat2str(size(object.values))];
end
end
