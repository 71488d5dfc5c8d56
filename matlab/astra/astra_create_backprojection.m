function [vol_id, vol] = astra_create_backprojection(data, proj_id)
%ASTRA_CREATE_BACKPROJECTION The 2D back projection of a sinogram or an id.
[vol_id, vol] = project_with('BP', data, proj_id, nargout > 1);
end
