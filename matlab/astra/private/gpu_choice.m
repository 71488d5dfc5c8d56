function result = gpu_choice(indices, memory)
%GPU_CHOICE The GPUs and the memory limit of set_gpu_index, each [] by default. With arguments, it sets them.
persistent chosen
if isempty(chosen)
    mlock();
    chosen = struct('indices', sscanf(strrep(getenv('ASTRA_GPU_INDEX'), ',', ' '), '%d').', 'memory', []);
end
if nargin > 0
    chosen = struct('indices', indices, 'memory', memory);
end
result = chosen;
end
