function scan = join_scans(varargin)
%JOIN_SCANS The views of all scans, one after another.
%   scan = raysum.join_scans({first, second, ...})
scan = raysum.Scan(raysum.internal.call('join_scans', varargin{:}));
end
