function varargout = astra_create_sino_gpu(varargin)
%ASTRA_CREATE_SINO_GPU The same as astra_create_sino_cuda.
[varargout{1:max(nargout, 1)}] = astra_create_sino_cuda(varargin{:});
end
