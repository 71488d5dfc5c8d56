% A script for the ASTRA Toolbox. It runs on Raysum with that folder and its subfolder astra on the path.

vol_geom = astra_create_vol_geom(48, 64);
proj_geom = astra_create_proj_geom('fanflat', 1.5, 96, (0:89) * 2 * pi / 90, 200, 100);

[x, y] = meshgrid(-31.5:31.5, 23.5:-1:-23.5);
image = min(max(18 - hypot(x + 6, y), 0), 1) + min(max(6 - hypot(x, y - 7), 0), 1);
sinogram_id = astra_create_sino_cuda(image, proj_geom, vol_geom);

cfg = astra_struct('SIRT_CUDA');
cfg.ProjectionDataId = sinogram_id;
cfg.ReconstructionDataId = astra_mex_data2d('create', '-vol', vol_geom);
cfg.option.MinConstraint = 0;
algorithm_id = astra_mex_algorithm('create', cfg);
astra_mex_algorithm('iterate', algorithm_id, 50);
result = astra_mex_data2d('get', cfg.ReconstructionDataId);

astra_mex_algorithm('delete', algorithm_id);
astra_mex_data2d('delete', sinogram_id, cfg.ReconstructionDataId);

errors = norm(result - image, 'fro') / norm(image, 'fro');
fprintf('Relative error: %.3f\n', errors);
