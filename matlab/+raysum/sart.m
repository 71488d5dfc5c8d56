function [volume, result] = sart(varargin)
%SART The update of SIRT, for one subset of the views after another.
%   [x, result] = raysum.sart(A, y, name, value, ...) runs 10 iterations by default.
%   It has the options of raysum.sirt, the number of 'subsets', and their 'order', counted from 1.
[volume, result] = raysum.internal.solve('sart', 10, varargin{:});
end
