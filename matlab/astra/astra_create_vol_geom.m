function geometry = astra_create_vol_geom(varargin)
%ASTRA_CREATE_VOL_GEOM A volume geometry, from (n), (rows, cols) or (rows, cols, slices).
%   The counts may come as one vector, and be followed by the window: minX, maxX, minY, maxY and in 3D minZ, maxZ.
if ~all(cellfun(@(value) isnumeric(value) && isvector(value), varargin))
    refuse('The arguments of astra_create_vol_geom must be numbers.');
end
numbers = cell2mat(cellfun(@(value) double(value(:).'), varargin, 'UniformOutput', false));
if isscalar(numbers)
    numbers = [numbers, numbers];
elseif ~any(numel(numbers) == [2 3 6 9])
    refuse('astra_create_vol_geom got %d numbers, but takes 1, 2, 3, 6 or 9.', numel(numbers));
end
ndim = 2 + any(numel(numbers) == [3 9]);
geometry = struct('GridRowCount', numbers(1), 'GridColCount', numbers(2));
if ndim == 3
    geometry.GridSliceCount = numbers(3);
end
window = numbers(ndim + 1:end);
if isempty(window)
    window = [-0.5; 0.5] * numbers([2, 1, 3:ndim]);
end
names = {'WindowMinX'; 'WindowMaxX'; 'WindowMinY'; 'WindowMaxY'; 'WindowMinZ'; 'WindowMaxZ'};
geometry.option = cell2struct(num2cell(window(:)), names(1:2 * ndim), 1);
end
