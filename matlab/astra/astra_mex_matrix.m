function varargout = astra_mex_matrix(command, varargin)
%ASTRA_MEX_MATRIX Sparse matrices.
%   id = astra_mex_matrix('create', matrix)
%   With an id: 'get', 'get_size', 'store' and 'delete'. Without: 'clear' and 'info'.
command = word(command, 'The command');
switch command
    case 'create'
        require_count(varargin, 1, 1, 'a sparse matrix');
        varargout = {objects('add', 'matrix', [], struct('type', 'sparse', 'values', checked(varargin{1})))};
    case {'get', 'get_size'}
        require_count(varargin, 1, 1, 'an id');
        object = objects('get', 'matrix', varargin{1});
        varargout = {object.values};
        if strcmp(command, 'get_size')
            [varargout{1:max(nargout, 1)}] = size(object.values);
        end
    case 'store'
        require_count(varargin, 2, 2, 'an id and a sparse matrix');
        object = objects('get', 'matrix', varargin{1});
        object.values = checked(varargin{2});
        objects('set', 'matrix', varargin{1}, object);
    otherwise
        manage('matrix', command, varargin{:});
end
end

function matrix = checked(matrix)
if ~issparse(matrix) || ~isreal(matrix)
    refuse('The matrix is full or complex, but must be sparse and real.');
end
end
