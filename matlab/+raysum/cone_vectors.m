function scan = cone_vectors(varargin)
%CONE_VECTORS Any cone-beam scan, or fan-beam scan in 2D.
%   scan = raysum.cone_vectors([cols rows], 'source', source, 'center', center, 'u', u, 'v', v)
%   Each vector is [x y z], or has one such row for each view. In 2D they are [x y], and there is no v.
%   The option 'radius' bends the rows towards the source.
scan = raysum.Scan(raysum.internal.call('cone_vectors', varargin{:}));
end
