function result = objects(action, kind, id, value)
%OBJECTS The one table of data, projectors, algorithms and matrices. Each is a struct, whose kind names its module.
%   id = objects('add', kind, [], value); value = objects('get', kind, id); objects('set', kind, id, value);
%   objects('delete', kind, ids); ids = objects('list', kind). The kind '' stands for any.
persistent ids values issued
if isempty(issued)
    mlock();  % Ids outlive clear, and are never used twice.
    [ids, values, issued] = deal([], {}, 0);
end
switch action
    case 'add'
        issued = issued + 1;
        value.kind = kind;
        ids(end + 1) = issued;
        values{end + 1} = value;
        result = issued;
    case {'get', 'set'}
        if ~isnumeric(id) || ~isscalar(id)
            refuse('An id must be one number, but is a %s of size %s.', class(id), mat2str(size(id)));
        end
        place = find(ids == id);
        if isempty(place) || ~of_kind(values(place), kind)
            refuse('There is no %s with the id %g.', strtrim([kind ' object']), id);
        elseif strcmp(action, 'get')
            result = values{place};
        else
            values{place} = value;
        end
    case 'delete'
        gone = ismember(ids, id);
        gone(gone) = of_kind(values(gone), kind);
        ids(gone) = [];
        values(gone) = [];
    case 'list'
        result = ids(of_kind(values, kind));
end
end

function matches = of_kind(values, kind)
matches = cellfun(@(value) isempty(kind) || strcmp(value.kind, kind), values);
end
