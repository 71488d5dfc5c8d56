function [volume, result] = osem(varargin)
%OSEM Expectation maximisation with ordered subsets, for data without negative values.
%   [x, result] = raysum.osem(A, y, name, value, ...) runs 10 iterations by default.
%   It has the options of raysum.sart.
[volume, result] = raysum.internal.solve('osem', 10, varargin{:});
end
