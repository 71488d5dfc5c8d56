function refuse(varargin)
%REFUSE Raises the error for a bad argument or configuration.
error('raysum:astra:invalidArgument', varargin{:});
end
