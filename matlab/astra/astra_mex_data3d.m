function varargout = astra_mex_data3d(command, varargin)
%ASTRA_MEX_DATA3D Volumes and projections in 3D.
%   id = astra_mex_data3d('create', '-vol' or '-sino', geometry, data), where data is optional.
%   With an id: 'get' (double), 'get_single', 'store', 'get_geometry', 'change_geometry', 'dimensions' and 'delete'.
%   Without: 'clear' and 'info'.
%   'link' is like 'create' for a single array, but the object can only be read.
varargout = data_command(3, command, varargin{:});
end
