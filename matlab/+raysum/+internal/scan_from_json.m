function scan = scan_from_json(text, origin)
%SCAN_FROM_JSON Reads the format raysum.scan. ORIGIN names the text in errors.
try
    scan = parse(text);
catch cause
    error('raysum:invalidArgument', '%s holds no valid scan: %s', origin, cause.message);
end
end

function scan = parse(text)
if strncmp(text, char([239 187 191]), 3)
    text = text(4:end);
end
brackets = text(text == '[' | text == '{' | text == ']' | text == '}');
if any(cumsum(2 * (brackets == '[' | brackets == '{') - 1) > 50)  % jsondecode would overflow the stack.
    error('Its lists are nested too deeply.');
end
fields = jsondecode(text);
if ~isstruct(fields) || ~isscalar(fields) || ~isfield(fields, 'format') || ~isequal(fields.format, 'raysum.scan')
    error('It must be a JSON object whose format is ''raysum.scan''.');
end
for name = {'version', 'beam', 'detector'}
    if ~isfield(fields, name{1})
        error('%s is missing.', name{1});
    end
end
if ~isnumeric(fields.version) || ~isequal(fields.version, 1)
    error('Its version is %s, but this Raysum reads version 1. Upgrade Raysum.', jsonencode(fields.version));
end
if ~ischar(fields.beam) || ~any(strcmp(fields.beam, {'parallel', 'cone'}))
    error('beam is %s, but must be "parallel" or "cone".', jsonencode(fields.beam));
end
% jsondecode mends names, keeps the last of two equal ones, and gives what Octave would take for numbers or for nothing.
names = regexp(text, '"([^"]*)"\s*:', 'tokens');
names = [names{:}];
for k = 1:numel(names)
    if ~isfield(fields, names{k}) || any(strcmp(names{k}, names(1:k - 1))) || ~strcmp(names{k}, lower(names{k}))
        error('The field ''%s'' is unknown, or given twice.', names{k});
    end
end
unfit = regexp(text, 'true|false|\[\s*\]', 'match', 'once');
if ~isempty(unfit)
    error('It holds %s where numbers must be.', unfit);
end
vectors = rmfield(fields, {'format', 'version', 'beam', 'detector'});
pairs = [fieldnames(vectors), struct2cell(vectors)].';
for k = 1:size(pairs, 2)
    pairs{2, k} = exact(text, pairs{1, k}, pairs{2, k});
end
scan = raysum.Scan(raysum.internal.call([fields.beam '_vectors'], flipud(fields.detector), pairs{:}));
end

function values = exact(text, name, values)
% jsondecode may miss the last bit of a number, so the field's numbers are read again.
first = regexp(text, ['"' name '"\s*:'], 'end');
if isnumeric(values) && ~isempty(first)
    rest = text(first(end) + 1:end);
    rest(rest == '[' | rest == ']' | rest == ',') = ' ';
    numbers = sscanf(rest, '%f');
    if ismatrix(values) && numel(numbers) == numel(values)
        values = reshape(numbers, fliplr(size(values))).';
    end
end
end
