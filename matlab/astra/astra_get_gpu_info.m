function text = astra_get_gpu_info(varargin)
%ASTRA_GET_GPU_INFO Describes the chosen GPU, or the one with the given index.
text = astra_mex('get_gpu_info', varargin{:});
end
