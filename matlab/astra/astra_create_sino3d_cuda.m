function [sino_id, sino] = astra_create_sino3d_cuda(data, proj_geom, vol_geom)
%ASTRA_CREATE_SINO3D_CUDA The 3D forward projection of a volume or an id.
[sino_id, sino] = project_once(astra_struct('FP3D_CUDA'), data, proj_geom, vol_geom, nargout > 1);
end
