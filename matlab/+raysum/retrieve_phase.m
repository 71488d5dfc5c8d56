function projections = retrieve_phase(varargin)
%RETRIEVE_PHASE Paganin's method: the line integrals that an object of one material would give without the fringes.
%   y = raysum.retrieve_phase(y, name, value, ...)
%
%   y holds line integrals, of size [cols rows views] or [cols views]. The first five options have no default.
%
%   delta_beta            delta / beta of the material, whose refractive index is 1 - delta + i beta
%   energy                In keV
%   propagation_distance  From the sample to the detector
%   pixel_size            [du dv] at the detector, or one number for both
%   length_unit           That of both lengths: 'm', 'cm', 'mm', 'um' or 'nm'
%   magnification         Of a cone beam: the distance from the source to the detector over that to the sample
%
%   device, threads and memory_limit are as in raysum.line_integrals.
projections = raysum.internal.call('retrieve_phase', varargin{:});
end
