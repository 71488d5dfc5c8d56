function projections = binned(varargin)
%BINNED The means of neighbouring pixels, which are the data for scan.binned(factor).
%   y = raysum.binned(y, factor, name, value, ...)
%
%   factor is [cols rows], or one number for both. Bins start at the first pixel, and the rest is dropped.
%   Beside one number a matrix is [cols views], so give both for a single image.
%   The options are device, threads and memory_limit, as in raysum.line_integrals.
projections = raysum.internal.call('binned_images', varargin{:});
end
