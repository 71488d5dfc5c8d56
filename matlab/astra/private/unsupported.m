function unsupported(varargin)
%UNSUPPORTED Raises the error for something that ASTRA has and this layer lacks.
error('raysum:astra:unsupported', 'Raysum''s ASTRA functions do not support %s.', sprintf(varargin{:}));
end
