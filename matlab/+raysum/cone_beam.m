function scan = cone_beam(varargin)
%CONE_BEAM A cone beam that turns around z, or a fan beam in 2D.
%   scan = raysum.cone_beam(angles, [cols rows], 'source_distance', s, 'detector_distance', d, name, value, ...)
%   Angles are in radians. Both distances are from the axis: one number, or one for each view.
%
%   pixel_size             [du dv] at the detector, or one number for both. 1 by default
%   axis_column, axis_row  The ZERO-based pixel on which the orbit's centre lands: one number, or one for each view
%   rise_per_turn          Lifts source and detector, for a helix
%   curved                 Bends the rows on a cylinder around the source; du is then arc length
%   check_angles           Refuses angles that are plainly in degrees. true by default
scan = raysum.Scan(raysum.internal.call('cone_beam', varargin{:}));
end
