function results = projector_command(kind, command, varargin)
%PROJECTOR_COMMAND The commands of astra_mex_projector and astra_mex_projector3d. Returns outputs in a cell array.
command = word(command, 'The command');
asked = regexprep(command, '^get_', '');
results = {};
if strcmp(command, 'create')
    require_count(varargin, 1, 1, 'a configuration');
    results = {objects('add', kind, [], created(kind, varargin{1}))};
elseif any(strcmp(asked, {'projection_geometry', 'volume_geometry', 'is_cuda', 'matrix'}))
    require_count(varargin, 1, 1, 'an id');
    object = objects('get', kind, varargin{1});
    switch asked
        case 'projection_geometry'
            results = {read_back(object.proj_geom)};
        case 'volume_geometry'
            results = {read_back(object.vol_geom)};
        case 'is_cuda'
            results = {object.is_cuda};
        case 'matrix'
            results = {astra_mex_matrix('create', matrix_of(object))};
    end
else
    manage(kind, command, varargin{:});
end
end

function object = created(kind, config)
type = word(needed(config, 'type'), 'The type of the projector');
object = struct('type', type, 'is_cuda', strncmp(type, 'cuda', 4), ...
                'options', options_of(config, {'type', 'VolumeGeometry', 'ProjectionGeometry'}), ...
                'vol_geom', needed(config, 'VolumeGeometry'), 'proj_geom', needed(config, 'ProjectionGeometry'));
beam = scan_types(needed(object.proj_geom, 'type'));
switch type
    case {'line', 'linear', 'strip', 'distance_driven'}
        fits = beam.ndim == 2 && ~beam.has_source;
    case {'line_fanflat', 'strip_fanflat'}
        fits = beam.ndim == 2 && beam.has_source;
    case {'cuda', 'cuda3d'}
        fits = beam.ndim == 2 + strcmp(type, 'cuda3d');
    otherwise
        unsupported('the projector ''%s''', type);
end
if ~fits || strcmp(kind, 'projector3d') ~= (beam.ndim == 3)
    refuse('astra_mex_%s cannot make a ''%s'' projector for a ''%s'' geometry.', kind, type, beam.name);
end
known = {};
if strcmp(type, 'cuda3d')
    known = [gpu_options(), {'ProjectionKernel'}];
elseif object.is_cuda
    known = gpu_options();
end
object.options = only_known(object.options, known, type);
if ~any(strcmp(option(object.options, 'ProjectionKernel', 'default'), {'default', '2d_weighting'}))
    unsupported('the ProjectionKernel ''%s''', object.options.ProjectionKernel);
end
to_projector(object.vol_geom, object.proj_geom, object.options, object.is_cuda);  % Bad geometries are refused now.
if ~object.is_cuda && ~strcmp(type, 'linear')
    warn_of_model(type);
end
end

function matrix = matrix_of(object)
% The matrix has a row for each ray and a column for each pixel, both counted row after row of ASTRA's arrays.
if ~strcmp(object.kind, 'projector')
    unsupported('the matrix of a 3D projector');
end
projector = to_projector(object.vol_geom, object.proj_geom, object.options, object.is_cuda);
pixels = fliplr(reshape(1:prod(projector.grid.shape), projector.grid.shape));
matrix = projector.as_sparse();
matrix = matrix(:, pixels(:));
end
