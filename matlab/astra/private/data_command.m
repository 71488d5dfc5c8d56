function results = data_command(ndim, command, varargin)
%DATA_COMMAND The commands of astra_mex_data2d and astra_mex_data3d. Returns their outputs in a cell array.
kind = sprintf('data%dd', ndim);
command = word(command, 'The command');
results = {};
if strcmp(command, 'create') || (strcmp(command, 'link') && ndim == 3)
    results = {objects('add', kind, [], created(ndim, strcmp(command, 'link'), varargin))};
elseif any(strcmp(command, {'store', 'set', 'change_geometry'}))
    require_count(varargin, 2, 2, 'an id and a value');
    [id, value] = varargin{:};
    object = objects('get', kind, id);
    if strcmp(command, 'change_geometry')
        objects('set', kind, id, with_geometry(object, value, ndim));
    else
        store(id, value);
    end
elseif any(strcmp(command, {'get', 'get_single', 'get_geometry', 'dimensions'}))
    require_count(varargin, 1, 1, 'an id');
    object = objects('get', kind, varargin{1});
    switch command
        case 'get'
            results = {double(object.values)};
        case 'get_single'
            results = {object.values};
        case 'get_geometry'
            results = {read_back(object.geometry)};
        case 'dimensions'
            results = num2cell(astra_geom_size(object.geometry));
    end
else
    manage(kind, command, varargin{:});
end
end

function object = created(ndim, is_linked, given)
require_count(given, 2, 3 + 2 * is_linked, 'a type, a geometry and optionally the data');
type = word(given{1}, 'The type of the data');
if ndim == 3 && any(strcmp(type, {'-proj3d', '-sinocone'}))
    type = '-sino';
elseif ~any(strcmp(type, {'-vol', '-sino'}))
    refuse('The type of the data is ''%s'', but must be ''-vol'' or ''-sino''.', type);
end
given = [given, {0}];
shape = checked_size(type, given{2}, ndim);
if is_linked && numel(given) > 5 && given{5} ~= 0
    unsupported('linking from a slice offset');
elseif is_linked && (~isa(given{3}, 'single') || numel(given{3}) ~= prod(shape))
    refuse('The linked array is a %s of size %s, but must be single and of size %s.', ...
           class(given{3}), mat2str(size(given{3})), mat2str(shape));
end
object = struct('type', type, 'geometry', given{2}, 'values', fitted(given{3}, shape), 'is_linked', is_linked);
end

function object = with_geometry(object, geometry, ndim)
shape = checked_size(object.type, geometry, ndim);
if ~isequal(shape, astra_geom_size(object.geometry))
    refuse('The new geometry has size %s, but the data has %s.', mat2str(shape), mat2str(size(object.values)));
end
object.geometry = geometry;
end

function shape = checked_size(type, geometry, ndim)
if strcmp(type, '-vol')
    to_grid(geometry);
else
    to_scan(geometry);
end
shape = astra_geom_size(geometry);
if numel(shape) ~= ndim
    refuse('The geometry is %dD, but must be %dD here.', numel(shape), ndim);
end
end
