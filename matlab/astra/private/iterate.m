function [volume, memory] = iterate(algorithm, problem, iterations)
%ITERATE Continues an iterative method from the present volume. MEMORY is what SART and CGLS keep between runs.
[A, options, memory] = deal(problem.projector, algorithm.options, algorithm.memory);
common = {A, problem.projections, 'iterations', iterations, 'start', problem.volume, ...
          'volume_mask', problem.ReconstructionMaskId, 'data_weights', problem.SinogramMaskId, ...
          'interpolate', algorithm.on_gpu};
steps = {'relaxation', option(options, 'Relaxation', 1), ...
         'min', bound(options, 'Min', 0, problem.MinMaskId, @max), ...
         'max', bound(options, 'Max', 255, problem.MaxMaskId, @min)};
switch algorithm.method
    case 'SIRT'
        volume = raysum.sirt(common{:}, steps{:});
    case 'EM'
        volume = raysum.osem(common{:}, steps{:}, 'subsets', 1);
    case 'SART'
        % An iteration is one view. MEMORY is the views that are still due.
        while numel(memory) < iterations
            memory = [memory, sweep(options, A.scan.views, algorithm.on_gpu)]; %#ok<AGROW>
        end
        volume = raysum.sart(common{:}, steps{:}, 'iterations', 1, 'subsets', A.scan.views, ...
                             'order', memory(1:iterations));
        memory(1:iterations) = [];
    case 'CGLS'
        if algorithm.on_gpu
            volume = raysum.cgls(common{:});
            return
        end
        % As in ASTRA, runs on the CPU add up to one long run, until the volume, the data or a mask changes.
        data = {problem.projections, problem.ReconstructionMaskId, problem.SinogramMaskId};
        state = [];
        if ~isempty(memory) && isequal(memory.volume, problem.volume) && isequaln(memory.data, data)
            state = memory.state;
        end
        [volume, state] = raysum.internal.resume_cgls(state, common{:});
        memory = struct('volume', volume, 'data', {data}, 'state', state);
end
end

function value = bound(options, side, old_default, per_voxel, tighter)
value = [];
if option(options, ['Use' side 'Constraint'], false)
    value = option(options, [side 'ConstraintValue'], old_default);
end
value = option(options, [side 'Constraint'], value);
if isempty(value)
    value = per_voxel;
elseif ~isempty(per_voxel)
    value = tighter(value, per_voxel);
end
end

function order = sweep(options, views, on_gpu)
defaults = {'sequential', 'random'};
name = option(options, 'ProjectionOrder', defaults{1 + on_gpu});
switch lower(name)
    case 'sequential'
        order = 1:views;
    case 'random'
        order = randperm(views);
    case 'custom'
        order = reshape(needed(options, 'ProjectionOrderList'), 1, []) + 1;
        if ~all(ismember(order, 1:views))
            refuse('ProjectionOrderList must hold views from 0 to %d.', views - 1);
        end
    otherwise
        unsupported('the ProjectionOrder ''%s''', name);
end
end
