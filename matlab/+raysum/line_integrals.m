function projections = line_integrals(varargin)
%LINE_INTEGRALS -log((counts - dark) / (flat - dark)). It is always finite: broken pixels are filled in from their row.
%   y = raysum.line_integrals(counts, flats, darks, name, value, ...)
%
%   counts is [cols rows views], or [cols views] in 2D. Pass it in the detector's own class, such as uint16: it is then
%   read in place. flats and darks are each a stack [cols rows frames], one frame, one row of pixels [cols 1] or a
%   number. In 2D a stack is [cols 1 frames], beside counts of size [cols 1 views]. Without flats, the counts are taken
%   for transmissions.
%
%   air_columns   Neighbouring columns that see only air, such as 1:20. Each view is scaled so that their mean is 0
%   device        'cpu' by default, or 'cuda' or 'cuda:N' to pass the arrays through a GPU
%   threads       The most CPU threads
%   memory_limit  The bytes of a GPU's work arrays
projections = raysum.internal.call('line_integrals', varargin{:});
end
