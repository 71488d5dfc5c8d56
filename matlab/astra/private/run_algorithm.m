function algorithm = run_algorithm(algorithm, iterations)
%RUN_ALGORITHM Runs an algorithm and stores its output. Returns the algorithm with its memory for the next run.
problem = bind(algorithm);
[A, x, y, options] = deal(problem.projector, problem.volume, problem.projections, algorithm.options);
switch algorithm.method
    case 'FP'
        result = masked(A * masked(x, problem.VolumeMaskId), problem.SinogramMaskId);
    case 'BP'
        if option(options, 'SIRTWeighting', false)
            result = raysum.sirt(A, y, 'iterations', 1, 'interpolate', true);
        else
            result = A.back_project(masked(y, problem.SinogramMaskId), 'interpolate', algorithm.on_gpu);
            result = masked(result, problem.ReconstructionMaskId);
        end
    case 'FBP'
        pairs = filter_arguments(options, A.scan);
        result = raysum.fbp(A, y, pairs{:});
    otherwise
        if iterations == 0
            return
        end
        [result, algorithm.memory] = iterate(algorithm, problem, iterations);
end
store(problem.output_id, from_raysum(result, problem.output_type, algorithm.ndim, A));
end

function values = masked(values, mask)
if ~isempty(mask)
    values(~mask) = 0;
end
end
