function projector = to_projector(vol_geom, proj_geom, options, on_gpu)
%TO_PROJECTOR The raysum.Projector of two geometries, with the options of a projector or an algorithm.
[grid, scan] = deal(to_grid(vol_geom), to_scan(proj_geom));
if strcmp(option(options, 'ProjectionKernel', ''), '2d_weighting')
    [grid, scan] = flattened(grid, scan);
elseif strcmp(proj_geom.type, 'parallel_vec')
    % The same rays, on a detector across them: in 2D, ASTRA weighs its back projection by that pitch.
    u = scan.u - scan.ray .* (sum(scan.u .* scan.ray, 2) ./ sum(scan.ray .^ 2, 2));
    scan = raysum.parallel_vectors(scan.detector, 'ray', scan.ray, 'center', scan.center, 'u', u);
end
if ~on_gpu
    projector = raysum.Projector(grid, scan, 'device', 'cpu', 'model', 'joseph', 'supersampling', 1);
    return
end
chosen = gpu_choice();
if option(options, 'GPUindex', -1) >= 0
    chosen.indices = option(options, 'GPUindex', -1);
end
device = 'auto';
if ~isempty(chosen.indices) && ~isempty(raysum.gpus())
    device = arrayfun(@(index) sprintf('cuda:%d', index), chosen.indices, 'UniformOutput', false);
    if isscalar(device)
        device = device{1};
    end
end
points = option(options, 'VoxelSuperSampling', 1);
projector = raysum.Projector(grid, scan, 'device', device, 'model', 'joseph', 'memory_limit', chosen.memory, ...
                             'supersampling', option(options, 'DetectorSuperSampling', 1), ...
                             'voxel_supersampling', option(options, 'PixelSuperSampling', points));
end

function [grid, scan] = flattened(grid, scan)
% One slice that is seen by one row is a 2D problem, with the weights of one.
beam = [scan.ray, scan.source];
heights = [scan.center(:, 3) - grid.center(3), scan.u(:, 3), beam(:, 3) - isempty(scan.ray) * grid.center(3)];
if grid.shape(3) ~= 1 || scan.detector(2) ~= 1 || any(abs(heights(:)) > 1e-4 * grid.voxel_size(3))
    unsupported('2d_weighting, except for one detector row in the middle of one slice');
end
grid = raysum.Grid(grid.shape(1:2), 'voxel_size', grid.voxel_size(1:2), 'center', grid.center(1:2));
common = {'center', scan.center(:, 1:2), 'u', scan.u(:, 1:2)};
if isempty(scan.ray)
    scan = raysum.cone_vectors(scan.detector(1), 'source', beam(:, 1:2), common{:}, 'radius', scan.radius);
else
    scan = raysum.parallel_vectors(scan.detector(1), 'ray', beam(:, 1:2), common{:});
end
end
