function [volume, result] = cgls(varargin)
%CGLS Conjugate gradients for the least squares.
%   [x, result] = raysum.cgls(A, y, name, value, ...) runs 20 iterations by default.
%   It has the options of raysum.sirt, but no bounds and no relaxation.
[volume, result] = raysum.internal.solve('cgls', 20, varargin{:});
end
