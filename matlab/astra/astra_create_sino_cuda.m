function [sino_id, sino] = astra_create_sino_cuda(data, proj_geom, vol_geom, gpu_index)
%ASTRA_CREATE_SINO_CUDA The 2D forward projection of an image or an id. The index of a GPU is optional.
config = astra_struct('FP_CUDA');
if nargin > 3
    config.options.GPUindex = gpu_index;
end
[sino_id, sino] = project_once(config, data, proj_geom, vol_geom, nargout > 1);
end
