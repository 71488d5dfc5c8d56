function projections = remove_zingers(varargin)
%REMOVE_ZINGERS Replaces spots of up to 2 x 2 pixels that are brighter than all around them. Lines and edges stay.
%   y = raysum.remove_zingers(y, name, value, ...)
%
%   y holds line integrals, of size [cols rows views] or [cols views].
%
%   threshold  A spot's line integral is lower by at least this much, and by several times the noise around it
%
%   device, threads and memory_limit are as in raysum.line_integrals.
projections = raysum.internal.call('remove_zingers', varargin{:});
end
