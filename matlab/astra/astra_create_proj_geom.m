function geometry = astra_create_proj_geom(type, varargin)
%ASTRA_CREATE_PROJ_GEOM A projection geometry.
%   ('parallel', det_width, det_count, angles)
%   ('fanflat', det_width, det_count, angles, source_origin, origin_det)
%   ('parallel3d', spacing_x, spacing_y, row_count, col_count, angles)
%   ('cone', spacing_x, spacing_y, row_count, col_count, angles, source_origin, origin_det)
%   ('parallel_vec' or 'fanflat_vec', det_count, vectors)
%   ('parallel3d_vec', 'cone_vec' or 'cyl_cone_vec', row_count, col_count, vectors)
type = scan_types(type);
require_count(varargin, numel(type.fields), Inf, ['the type, ' strjoin(type.fields, ', ')]);
values = varargin(1:numel(type.fields));  % Old scripts pass more, which ASTRA ignores.
geometry = cell2struct([{type.name}, values], [{'type'}, type.fields], 2);
if type.columns > 0 && size(geometry.Vectors, 2) ~= type.columns
    refuse('Vectors has size %s, but %s needs %d columns.', mat2str(size(geometry.Vectors)), type.name, type.columns);
end
end
