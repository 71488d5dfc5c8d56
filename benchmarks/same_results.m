function same_results(device)
% The MATLAB case of same_results.py. It saves its results as results.mat in the working folder.
rand('state', 0);
angles = (0:17) * 2 * pi / 18;

scan = raysum.cone_beam(angles, [40 10], 'pixel_size', 1.5, 'source_distance', 160, 'detector_distance', 80);
A = raysum.Projector(raysum.Grid([28 24 10]), scan, 'device', device);
results.forward = A * rand(28, 24, 10);
y = 20 * rand(40, 10, 18);
results.transpose = A' * y;
results.fbp = raysum.fbp(A, y, 'filter', 'hann');
for method = {'sirt', 'sart', 'cgls', 'osem'}
    results.(method{1}) = feval(['raysum.' method{1}], A, y, 'iterations', 3, 'start', 0.1);
end
results.tv = raysum.tv(A, y, 'iterations', 3, 'weight', 0.5, 'min', 0);

vol_geom = astra_create_vol_geom(24, 28);
proj_geom = astra_create_proj_geom('parallel', 1, 40, angles / 2);
for algorithm = {'SIRT', 'SIRT_CUDA', 'CGLS', 'CGLS_CUDA', 'FBP_CUDA'}
    for is_masked = [false true]
        config = astra_struct(algorithm{1});
        config.ProjectorId = astra_create_projector('linear', proj_geom, vol_geom);
        config.ProjectionDataId = astra_mex_data2d('create', '-sino', proj_geom, 20 * rand(18, 40));
        config.ReconstructionDataId = astra_mex_data2d('create', '-vol', vol_geom, rand(24, 28));
        if is_masked
            config.option.ReconstructionMaskId = astra_mex_data2d('create', '-vol', vol_geom, double(rand(24, 28) > 0.2));
        end
        task = astra_mex_algorithm('create', config);
        for run = 1:5
            astra_mex_algorithm('iterate', task, 2);
            volume = astra_mex_data2d('get', config.ReconstructionDataId);
            results.(sprintf('astra_%s_masked_%d_run_%d', algorithm{1}, is_masked, run)) = volume;
            if run == 3  % CGLS must then start afresh.
                astra_mex_data2d('store', config.ReconstructionDataId, volume / 2);
            end
        end
    end
end
save('-v7', 'results.mat', '-struct', 'results');
end
