function [sino_id, sino] = astra_create_sino(data, proj_id)
%ASTRA_CREATE_SINO The 2D forward projection of an image or an id.
[sino_id, sino] = project_with('FP', data, proj_id, nargout > 1);
end
