function varargout = astra_mex_algorithm(command, varargin)
%ASTRA_MEX_ALGORITHM Projections and reconstructions.
%   id = astra_mex_algorithm('create', config)
%   astra_mex_algorithm('run' or 'iterate', id, iterations), with 0 iterations by default.
%   With an id: 'get_res_norm' and 'delete'. Without: 'clear' and 'info'.
command = word(command, 'The command');
switch command
    case 'create'
        require_count(varargin, 1, 1, 'a configuration');
        varargout = {objects('add', 'algorithm', [], new_algorithm(varargin{1}))};
    case {'run', 'iterate'}
        require_count(varargin, 1, 2, 'an id and optionally a number of iterations');
        given = [varargin, {0}];
        [id, iterations] = given{1:2};
        if ~isnumeric(iterations) || ~isscalar(iterations) || ~(iterations >= 0 && mod(iterations, 1) == 0)
            refuse('The number of iterations must be one whole number that is not negative.');
        end
        objects('set', 'algorithm', id, run_algorithm(objects('get', 'algorithm', id), double(iterations)));
    case 'get_res_norm'
        require_count(varargin, 1, 1, 'an id');
        varargout = {residual_norm(objects('get', 'algorithm', varargin{1}))};
    otherwise
        manage('algorithm', command, varargin{:});
end
end

function value = residual_norm(algorithm)
if any(strcmp(algorithm.method, {'FP', 'BP', 'FBP'}))
    refuse('%s is not iterative, so it has no residual.', algorithm.type);
end
problem = bind(algorithm);
residual = problem.projections - problem.projector * problem.volume;
if ~isempty(problem.SinogramMaskId)
    residual = residual(problem.SinogramMaskId);
end
value = norm(double(residual(:)));
end
