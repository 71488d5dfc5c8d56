function varargout = call(varargin)
%CALL Calls the gateway, with objects as their structs and strings as characters.
inputs = plain(varargin);
if nargout == 0
    raysum_mex(inputs{:});
else
    [varargout{1:nargout}] = raysum_mex(inputs{:});
end
end

function values = plain(values)
for k = 1:numel(values)
    value = values{k};
    if isnumeric(value) || ischar(value)
        continue
    elseif isscalar(value) && (isa(value, 'raysum.Grid') || isa(value, 'raysum.Scan') || isa(value, 'raysum.Projector'))
        values{k} = value.native;
    elseif iscell(value)
        values{k} = plain(value);
    else
        values{k} = raysum.internal.characters(value);
    end
end
end
