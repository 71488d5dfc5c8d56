function varargout = astra_mex(command, varargin)
%ASTRA_MEX Questions and settings.
%   'version', 'use_cuda', 'set_gpu_index', 'get_gpu_info', 'has_feature' and 'credits'; with ids, 'info' and 'delete'.
command = word(command, 'The command');
switch command
    case 'version'
        varargout = {205};
    case 'use_cuda'
        varargout = {true};  % The _CUDA algorithms run on the CPU where there is no GPU.
    case 'has_feature'
        require_count(varargin, 1, 1, 'a name');
        features = {'cuda', 'projectors_scaled_as_line_integrals', 'fan_cone_BP_density_weighting_by_default'};
        varargout = {any(strcmp(word(varargin{1}, 'The feature'), features))};
    case 'set_gpu_index'
        set_gpu_index(varargin);
    case 'get_gpu_info'
        varargout = {gpu_info(varargin{:})};
    case 'credits'
        fprintf('These functions are Raysum''s. They follow the interface of the ASTRA Toolbox.\n');
    case 'info'
        cellfun(@(id) fprintf('%s\n', summary(id)), varargin);
    case 'delete'
        manage('', command, varargin{:});
    otherwise
        unsupported('the command ''%s'' of astra_mex', command);
end
end

function set_gpu_index(given)
is_whole = @(value) isnumeric(value) && isreal(value) && ~isempty(value) && all(value(:) == floor(value(:)));
if numel(given) == 1
    given = [given, {'memory', 0}];
end
if numel(given) ~= 3 || ~is_whole(given{1}) || ~strcmp(given{2}, 'memory') || ...
        ~is_whole(given{3}) || ~isscalar(given{3})
    refuse('set_gpu_index takes whole numbers, and optionally ''memory'' and a number of bytes.');
end
[indices, memory] = deal(double(given{1}(:).'), double(given{3}));
if memory <= 0
    memory = [];
end
gpu_choice(indices(indices >= 0), memory);
end

function text = gpu_info(index)
chosen = gpu_choice();
if nargin == 0 || index < 0
    index = [chosen.indices, 0];
end
gpus = raysum.gpus();
gpu = gpus([gpus.index] == index(1));
if isempty(gpus)
    text = 'No GPU: Raysum runs on the CPU';
elseif isempty(gpu)
    refuse('There is no GPU with the index %d.', index(1));
else
    text = sprintf('GPU #%d: %s, with %dMB', gpu.index, gpu.name, floor(gpu.memory_bytes / 2^20));
end
end
