function text = json_text(path)
%JSON_TEXT Reads a file's bytes. It stops early in a file that is no JSON object, such as projections named by mistake.
[file, cause] = fopen(path, 'r');
if file < 0
    error('raysum:invalidArgument', 'The file ''%s'' cannot be read: %s', path, cause);
end
closing = onCleanup(@() fclose(file));
text = fread(file, [1 4096], 'uint8=>char');
if all(text(find(uint8(text) > 32 & uint8(text) < 128, 1)) == '{')
    text = [text fread(file, [1 Inf], 'uint8=>char')];
end
end
