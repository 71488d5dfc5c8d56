function varargout = astra_mex_data2d(command, varargin)
%ASTRA_MEX_DATA2D Volumes and projections in 2D.
%   id = astra_mex_data2d('create', '-vol' or '-sino', geometry, data), where data is optional.
%   With an id: 'get' (double), 'get_single', 'store', 'get_geometry', 'change_geometry', 'dimensions' and 'delete'.
%   Without: 'clear' and 'info'.
varargout = data_command(2, command, varargin{:});
end
