function geometry = astra_geom_2vec(geometry)
%ASTRA_GEOM_2VEC The same projection geometry, as vectors.
type = scan_types(needed(geometry, 'type'));
if type.columns == 0
    scan = to_scan(geometry);
    counts = num2cell(fliplr(scan.detector));
    vectors = [scan.ray, scan.source, scan.center, scan.u, scan.v];
    geometry = astra_create_proj_geom([type.name '_vec'], counts{:}, vectors);
end
end
