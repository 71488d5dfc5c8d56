function geometry = astra_geom_postalignment(geometry, factor)
%ASTRA_GEOM_POSTALIGNMENT A vector geometry whose detector has moved by FACTOR columns, or in 3D by [columns rows].
geometry = astra_geom_2vec(geometry);
type = scan_types(geometry.type);
n = type.ndim;
if strcmp(type.name, 'cyl_cone_vec')
    unsupported('astra_geom_postalignment for cyl_cone_vec');
elseif ~isnumeric(factor) || isempty(factor) || numel(factor) >= n
    refuse('The factor must be one number, or in 3D a pair.');
end
for k = 1:numel(factor)
    step = geometry.Vectors(:, (k + 1) * n + (1:n));
    geometry.Vectors(:, n + (1:n)) = geometry.Vectors(:, n + (1:n)) + double(factor(k)) * step;
end
end
