function manage(kind, command, varargin)
%MANAGE The commands that every module has: delete, clear and info.
switch command
    case 'delete'
        for k = 1:numel(varargin)
            if ~isnumeric(varargin{k})
                refuse('An id is of class %s, but must be a number.', class(varargin{k}));
            end
            objects('delete', kind, varargin{k});
        end
    case 'clear'
        objects('delete', kind, objects('list', kind));
    case 'info'
        fprintf('id  object\n');
        for id = reshape(objects('list', kind), 1, [])
            fprintf('%s\n', summary(id));
        end
    otherwise
        unsupported('the command ''%s'' of astra_mex_%s', command, kind);
end
end
