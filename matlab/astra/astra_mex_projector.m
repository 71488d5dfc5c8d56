function varargout = astra_mex_projector(command, varargin)
%ASTRA_MEX_PROJECTOR 2D projectors.
%   id = astra_mex_projector('create', config)
%   With an id: 'projection_geometry', 'volume_geometry', 'is_cuda', 'matrix' and 'delete'.
%   Without: 'clear' and 'info'.
varargout = projector_command('projector', command, varargin{:});
end
