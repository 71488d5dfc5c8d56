function [volume, result] = tv(varargin)
%TV Least squares with a penalty on the total variation.
%   [x, result] = raysum.tv(A, y, 'weight', w, name, value, ...) runs 200 iterations by default.
%   It has the options of raysum.sirt, but no relaxation and no interpolate.
[volume, result] = raysum.internal.solve('tv', 200, varargin{:});
end
