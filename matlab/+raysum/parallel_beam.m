function scan = parallel_beam(varargin)
%PARALLEL_BEAM A parallel beam that turns around z.
%   scan = raysum.parallel_beam(angles, [cols rows], name, value, ...), with angles in radians, and cols alone in 2D.
%
%   pixel_size             [du dv], or one number for both. 1 by default
%   axis_column, axis_row  The ZERO-based pixel on which the orbit's centre lands: one number, or one for each view
%   tilt                   The laminographic tilt in radians
%   check_angles           Refuses angles or a tilt that are plainly in degrees. true by default
scan = raysum.Scan(raysum.internal.call('parallel_beam', varargin{:}));
end
