function problem = bind(algorithm)
%BIND An algorithm's raysum.Projector and its arrays in Raysum's layout. Masks are under their options' names, or [].
kind = sprintf('data%dd', algorithm.ndim);
volume = objects('get', kind, algorithm.volume_id);
projections = objects('get', kind, algorithm.projection_id);
if ~strcmp(volume.type, '-vol') || ~strcmp(projections.type, '-sino')
    refuse('%s got ''%s'' data as its volume and ''%s'' data as its projections.', ...
           algorithm.type, volume.type, projections.type);
end
geometries = {volume.geometry, projections.geometry};
if ~algorithm.on_gpu
    geometries = {algorithm.projector.vol_geom, algorithm.projector.proj_geom};
end
projector = to_projector(geometries{:}, algorithm.options, algorithm.on_gpu);
problem = struct('projector', projector, 'output_id', algorithm.volume_id, 'output_type', '-vol');
if strcmp(algorithm.method, 'FP')
    [problem.output_id, problem.output_type] = deal(algorithm.projection_id, '-sino');
end

% The output of a direct method is overwritten, so its old values are only checked.
[problem.volume, problem.projections] = deal([]);
is_direct = any(strcmp(algorithm.method, {'FP', 'BP', 'FBP'}));
sides = {'volume', volume, geometries{1}; 'projections', projections, geometries{2}};
for k = 1:2
    [name, object, geometry] = sides{k, :};
    check_size(name, object, geometry);
    if ~is_direct || ~strcmp(object.type, problem.output_type)
        problem.(name) = to_raysum(object.values, object.type, algorithm.ndim, projector);
    end
end

for mask = {'VolumeMaskId', 'ReconstructionMaskId', 'MinMaskId', 'MaxMaskId', 'SinogramMaskId'}
    name = mask{1};
    problem.(name) = [];
    if isfield(algorithm.options, name)
        side = sides(1 + strcmp(name, 'SinogramMaskId'), :);
        object = objects('get', kind, algorithm.options.(name));
        check_size(name, object, side{3});
        problem.(name) = to_raysum(object.values, side{2}.type, algorithm.ndim, projector);
        if ~any(strcmp(name, {'MinMaskId', 'MaxMaskId'}))
            problem.(name) = problem.(name) ~= 0;
        end
    end
end
end

function check_size(name, object, geometry)
[has, needs] = deal(astra_geom_size(object.geometry), astra_geom_size(geometry));
if ~isequal(has, needs)
    refuse('The data for %s has size %s, but the algorithm needs %s.', name, mat2str(has), mat2str(needs));
end
end
