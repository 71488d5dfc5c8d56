function [id, values] = project_once(config, data, proj_geom, vol_geom, wants_values)
%PROJECT_ONCE Runs an FP or BP algorithm into a new data object. DATA is an array, or as a scalar an id.
ndim = 2 + ~isempty(strfind(config.type, '3D'));
sides = {'VolumeDataId', '-vol', vol_geom; 'ProjectionDataId', '-sino', proj_geom};
if strncmp(config.type, 'BP', 2)
    sides = [sides(2, :); {'ReconstructionDataId', '-vol', vol_geom}];
end
if ~isscalar(data)
    data = created(ndim, sides{1, 2:3}, data);
    input_guard = onCleanup(@() astra_mex('delete', data));
end
id = created(ndim, sides{2, 2:3});
[config.(sides{1, 1}), config.(sides{2, 1})] = deal(data, id);
try
    run_algorithm(new_algorithm(config), 1);
catch cause
    astra_mex('delete', id);
    rethrow(cause);
end
values = [];
if wants_values
    object = objects('get', '', id);
    values = double(object.values);
end
end

function id = created(ndim, varargin)
results = data_command(ndim, 'create', varargin{:});
id = results{1};
end
