function projections = linearize(varargin)
%LINEARIZE Corrects beam hardening: p + C2 p^2 + C3 p^3 + ... for each line integral p.
%   y = raysum.linearize(y, [C2 C3 ...], name, value, ...)
%
%   It takes up to 8 coefficients. The options are device, threads and memory_limit, as in raysum.line_integrals.
projections = raysum.internal.call('linearize', varargin{:});
end
