function projections = remove_rings(varargin)
%REMOVE_RINGS Evens out detector columns that answer differently from their neighbours, and repairs stuck ones.
%   y = raysum.remove_rings(y, name, value, ...)
%
%   y holds finite line integrals, of size [cols rows views] or [cols views]. Each row is treated alone.
%
%   width        The columns that are compared, 21 by default. Stripes up to half as wide are removed
%   axis_column  Where the axis lands in every row, counted from 0. By default it is estimated for each
%
%   device, threads and memory_limit are as in raysum.line_integrals.
projections = raysum.internal.call('remove_rings', varargin{:});
end
