function astra_set_gpu_index(varargin)
%ASTRA_SET_GPU_INDEX Chooses one GPU, or several to spread the work over. Without a GPU it has no effect.
astra_mex('set_gpu_index', varargin{:});
end
