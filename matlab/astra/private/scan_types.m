function type = scan_types(name)
%SCAN_TYPES A type of projection geometry: its dimensions, whether it has a source, and its fields in argument order.
flat = {'DetectorWidth', 'DetectorCount', 'ProjectionAngles'};
panel = {'DetectorRowCount', 'DetectorColCount'};
solid = [{'DetectorSpacingX', 'DetectorSpacingY'}, panel, {'ProjectionAngles'}];
distances = {'DistanceOriginSource', 'DistanceOriginDetector'};
% Name, dimensions, source, columns of Vectors, fields.
known = {'parallel', 2, false, 0, flat
         'fanflat', 2, true, 0, [flat, distances]
         'parallel3d', 3, false, 0, solid
         'cone', 3, true, 0, [solid, distances]
         'parallel_vec', 2, false, 6, {'DetectorCount', 'Vectors'}
         'fanflat_vec', 2, true, 6, {'DetectorCount', 'Vectors'}
         'parallel3d_vec', 3, false, 12, [panel, {'Vectors'}]
         'cone_vec', 3, true, 12, [panel, {'Vectors'}]
         'cyl_cone_vec', 3, true, 13, [panel, {'Vectors'}]};
name = word(name, 'The type of the geometry');
row = strcmp(known(:, 1), name);
if ~any(row)
    unsupported('the projection geometry ''%s''', name);
end
type = cell2struct(known(row, :), {'name', 'ndim', 'has_source', 'columns', 'fields'}, 2);
end
