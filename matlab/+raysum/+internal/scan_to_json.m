function text = scan_to_json(scan)
%SCAN_TO_JSON Version 1 of the format raysum.scan. Seventeen digits read back to the same bits.
lines = {'"format": "raysum.scan"', '"version": 1', ['"beam": "' scan.beam '"'], ...
         ['"detector": ' list('%d', fliplr(scan.detector))]};
vector = ['[%.17g' repmat(', %.17g', 1, scan.ndim - 1) ']'];
for name = {'ray', 'source', 'center', 'u', 'v'}
    rows = scan.(name{1});
    if ~isempty(rows)
        lines{end + 1} = ['"' name{1} '": ' list(vector, rows.')]; %#ok<AGROW>
    end
end
if ~isempty(scan.radius)
    lines{end + 1} = ['"radius": ' list('%.17g', scan.radius)];
end
text = sprintf('{\n  %s\n}\n', strjoin(lines, sprintf(',\n  ')));
end

function text = list(item, values)
text = sprintf([item ', '], values);
text = ['[' text(1:end - 2) ']'];
end
