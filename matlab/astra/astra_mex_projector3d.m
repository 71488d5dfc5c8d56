function varargout = astra_mex_projector3d(command, varargin)
%ASTRA_MEX_PROJECTOR3D 3D projectors.
%   id = astra_mex_projector3d('create', config)
%   With an id: 'get_projection_geometry', 'get_volume_geometry', 'is_cuda' and 'delete'. Without: 'clear' and 'info'.
varargout = projector_command('projector3d', command, varargin{:});
end
