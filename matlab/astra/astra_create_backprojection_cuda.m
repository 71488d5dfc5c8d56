function vol = astra_create_backprojection_cuda(data, proj_geom, vol_geom)
%ASTRA_CREATE_BACKPROJECTION_CUDA The 2D back projection of a sinogram or an id. It returns the array alone.
[vol_id, vol] = project_once(astra_struct('BP_CUDA'), data, proj_geom, vol_geom, true);
astra_mex_data2d('delete', vol_id);
end
