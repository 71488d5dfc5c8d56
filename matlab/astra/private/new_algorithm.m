function algorithm = new_algorithm(config)
%NEW_ALGORITHM Checks a configuration. The algorithm keeps ids, and reads their objects anew for each run.
type = word(needed(config, 'type'), 'The type of the algorithm');
algorithm = struct('type', type, 'method', strrep(regexprep(type, '(3D)?_CUDA$', ''), 'FDK', 'FBP'), ...
                   'on_gpu', ~isempty(regexp(type, '_CUDA$', 'once')), ...
                   'ndim', 2 + ~isempty(regexp(type, '3D_CUDA$|^FDK', 'once')), ...
                   'projector', [], 'memory', []);
volume_key = 'ReconstructionDataId';
if strcmp(algorithm.method, 'FP')
    volume_key = 'VolumeDataId';
end
algorithm.options = options_of(config, {'type', 'ProjectorId', 'ProjectionDataId', volume_key});
known = known_options(algorithm);
if strcmp(type, 'CGLS3D_CUDA') && (any(isfield(algorithm.options, {'MinConstraint', 'MaxConstraint'})) || ...
        option(algorithm.options, 'UseMinConstraint', false) || option(algorithm.options, 'UseMaxConstraint', false))
    unsupported('MinConstraint or MaxConstraint in CGLS3D_CUDA');
end
algorithm.options = only_known(algorithm.options, known, type);
relaxation = option(algorithm.options, 'Relaxation', 1);
if relaxation <= 0 || relaxation >= 2
    refuse('Relaxation is %g, but must be between 0 and 2.', relaxation);
end

algorithm.projection_id = needed(config, 'ProjectionDataId');
algorithm.volume_id = needed(config, volume_key);
if (isfield(config, 'ProjectorId') && ~isempty(config.ProjectorId)) || ~algorithm.on_gpu
    kinds = {'', 'projector', 'projector3d'};
    algorithm.projector = objects('get', kinds{algorithm.ndim}, needed(config, 'ProjectorId'));
    defaults = algorithm.projector.options;
    for name = reshape(setdiff(fieldnames(defaults), fieldnames(algorithm.options)), 1, [])
        algorithm.options.(name{1}) = defaults.(name{1});
    end
end
problem = bind(algorithm);
writable(problem.output_id);
if strcmp(type, 'FDK_CUDA') && ~strcmp(problem.projector.scan.beam, 'cone')
    refuse('FDK_CUDA needs a cone geometry, but got a parallel one.');
elseif strcmp(algorithm.method, 'FBP')
    filter_arguments(algorithm.options, problem.projector.scan);
end
end

function names = known_options(algorithm)
masks = {'ReconstructionMaskId', 'SinogramMaskId'};
limits = [masks, {'MinConstraint', 'MaxConstraint', 'UseMinConstraint', 'UseMaxConstraint', ...
                  'MinConstraintValue', 'MaxConstraintValue'}];
switch algorithm.type
    case 'FP'
        names = {'VolumeMaskId', 'SinogramMaskId'};
    case {'BP', 'CGLS', 'CGLS_CUDA', 'CGLS3D_CUDA'}
        names = masks;
    case {'FP_CUDA', 'FP3D_CUDA', 'BP_CUDA'}
        names = {};
    case 'EM_CUDA'
        names = limits;
    case 'BP3D_CUDA'
        names = {'SIRTWeighting'};
    case {'FBP', 'FBP_CUDA', 'FDK_CUDA'}
        names = {'FilterType', filter_option(algorithm.options), 'ShortScan'};
    case {'SIRT', 'SIRT_CUDA', 'SIRT3D_CUDA'}
        names = [limits, {'Relaxation', 'MinMaskId', 'MaxMaskId'}];
    case {'SART', 'SART_CUDA'}
        names = [limits, {'Relaxation', 'ProjectionOrder', 'ProjectionOrderList'}];
    otherwise
        unsupported('the algorithm ''%s''', algorithm.type);
end
if algorithm.on_gpu
    names = [names, gpu_options()];
end
end

function name = filter_option(options)
% The one option that this type of filter reads.
switch lower(option(options, 'FilterType', 'ram-lak'))
    case {'projection', 'sinogram', 'rprojection', 'rsinogram'}
        name = 'FilterSinogramId';
    case 'none'
        name = '';
    otherwise
        name = 'FilterD';
end
end
