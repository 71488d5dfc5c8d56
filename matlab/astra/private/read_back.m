function geometry = read_back(geometry)
%READ_BACK A geometry as ASTRA returns it from an object: the window is under options, and 2D angles are wrapped.
if isfield(geometry, 'GridRowCount')
    grid = to_grid(geometry);
    reach = grid.shape .* grid.voxel_size / 2;
    [options, names] = deal(options_of(geometry), 'XYZ');
    for k = 1:grid.ndim
        options.(['WindowMin' names(k)]) = option(options, ['WindowMin' names(k)], -reach(k));
        options.(['WindowMax' names(k)]) = option(options, ['WindowMax' names(k)], reach(k));
    end
    geometry = rmfield(geometry, intersect(fieldnames(geometry), {'option', 'Option', 'Options'}));
    geometry.options = options;
elseif any(strcmp(geometry.type, {'parallel', 'fanflat'}))
    geometry.ProjectionAngles = mod(geometry.ProjectionAngles, 2 * pi);
end
end
