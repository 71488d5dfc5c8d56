function [vol_id, vol] = astra_create_backprojection3d_cuda(data, proj_geom, vol_geom)
%ASTRA_CREATE_BACKPROJECTION3D_CUDA The 3D back projection of projections or an id.
[vol_id, vol] = project_once(astra_struct('BP3D_CUDA'), data, proj_geom, vol_geom, nargout > 1);
end
