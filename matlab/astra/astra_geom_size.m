function shape = astra_geom_size(geometry, dim)
%ASTRA_GEOM_SIZE The size of a geometry's array, or with DIM one entry of it.
%   Volumes are [rows cols] or [x y z]. Projections are [views detectors] or [cols views rows].
if isfield(geometry, 'GridSliceCount')
    shape = [needed(geometry, 'GridColCount'), needed(geometry, 'GridRowCount'), needed(geometry, 'GridSliceCount')];
elseif isfield(geometry, 'GridColCount')
    shape = [needed(geometry, 'GridRowCount'), needed(geometry, 'GridColCount')];
else
    type = scan_types(needed(geometry, 'type'));
    if type.columns > 0
        views = size(needed(geometry, 'Vectors'), 1);
    else
        views = numel(needed(geometry, 'ProjectionAngles'));
    end
    if type.ndim == 2
        shape = [views, needed(geometry, 'DetectorCount')];
    else
        shape = [needed(geometry, 'DetectorColCount'), views, needed(geometry, 'DetectorRowCount')];
    end
end
if nargin > 1
    if ~isnumeric(dim) || ~all(ismember(dim(:), 1:numel(shape)))
        refuse('dim must be a whole number from 1 to %d.', numel(shape));
    end
    shape = shape(dim);
end
end
