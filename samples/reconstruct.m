% Projects two balls in a cone beam and reconstructs them in three ways. Raysum's folder must be on the path.

grid = raysum.Grid([40 40 24]);  % [nx ny nz]
angles = (0:59) * 2 * pi / 60;
scan = raysum.cone_beam(angles, [64 36], 'pixel_size', 1.5, 'source_distance', 200, 'detector_distance', 100);
A = raysum.Projector(grid, scan);  % on the GPU if there is one

[x, y, z] = ndgrid(-19.5:19.5, -19.5:19.5, -11.5:11.5);
ball = @(center, radius) min(max(radius - sqrt((x - center) .^ 2 + y .^ 2 + z .^ 2), 0), 1);
volume = ball(-6, 10) + 2 * ball(11, 5);
projections = A * volume;  % [cols rows views]

by_fdk = raysum.fbp(A, projections);

few = 1:4:scan.views;
from_few = raysum.sart(A.subset(few), projections(:, :, few), 'iterations', 5, 'min', 0);

% Least squares with a penalty on the norm, through the interpreter's own conjugate gradients.
normal = A.as_normal_function();
smeared = double(A' * projections);
[column, ~] = pcg(@(v) normal(v) + 0.5 * v, smeared(:), 1e-3, 15);

errors = cellfun(@(result) norm(double(result(:)) - volume(:)) / norm(volume(:)), {by_fdk, from_few, column});
fprintf('Relative errors: FDK %.3f, SART from 15 views %.3f, pcg %.3f\n', errors);
