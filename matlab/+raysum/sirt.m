function [volume, result] = sirt(varargin)
%SIRT The simultaneous iterative reconstruction technique.
%   [x, result] = raysum.sirt(A, y, name, value, ...) runs 100 iterations by default.
%   result holds the iterations that were done and the residual.
%
%   iterations    The most to run
%   start         Like the next four, a number or an array that expands as in x + start
%   min, max      Bounds on the voxels
%   volume_mask   From 0 to 1, a factor on each voxel's steps
%   data_weights  At 0 the measurement is ignored, and may be a NaN
%   relaxation    The length of a step, under 2
%   tolerance     Stops at a residual of this share of norm(y(:))
%   interpolate   Takes the interpolating back projection in place of the adjoint
%   scratch       A folder for the work arrays
%   callback      Gets a struct with iteration, residual and the function volume(). Returning true ends the run
[volume, result] = raysum.internal.solve('sirt', 100, varargin{:});
end
