function scan = parallel_vectors(varargin)
%PARALLEL_VECTORS Any parallel-beam scan.
%   scan = raysum.parallel_vectors([cols rows], 'ray', ray, 'center', center, 'u', u, 'v', v)
%   Each vector is [x y z], or has one such row for each view. In 2D they are [x y], and there is no v.
scan = raysum.Scan(raysum.internal.call('parallel_vectors', varargin{:}));
end
