function grid = to_grid(geometry)
%TO_GRID The raysum.Grid of a volume geometry.
shape = [needed(geometry, 'GridColCount'), needed(geometry, 'GridRowCount')];
if isfield(geometry, 'GridSliceCount')
    shape = [shape, needed(geometry, 'GridSliceCount')];
end
options = options_of(geometry);
[low, high, names] = deal(-shape / 2, shape / 2, 'XYZ');
for k = 1:numel(shape)
    low(k) = option(options, ['WindowMin' names(k)], low(k));
    high(k) = option(options, ['WindowMax' names(k)], high(k));
end
grid = raysum.Grid(shape, 'voxel_size', (high - low) ./ shape, 'center', (low + high) / 2);
end
