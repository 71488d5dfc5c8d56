function scan = to_scan(geometry)
%TO_SCAN The raysum.Scan of a projection geometry.
type = scan_types(needed(geometry, 'type'));
if type.ndim == 2
    detector = needed(geometry, 'DetectorCount');
else
    detector = [needed(geometry, 'DetectorColCount'), needed(geometry, 'DetectorRowCount')];
end
if type.columns > 0
    scan = from_vectors(type, detector, needed(geometry, 'Vectors'));
    return
end
if type.ndim == 2
    pixel_size = needed(geometry, 'DetectorWidth');
else
    pixel_size = [needed(geometry, 'DetectorSpacingX'), needed(geometry, 'DetectorSpacingY')];
end
common = {needed(geometry, 'ProjectionAngles'), detector, 'pixel_size', pixel_size, 'check_angles', false};
if type.has_source
    scan = raysum.cone_beam(common{:}, 'source_distance', needed(geometry, 'DistanceOriginSource'), ...
                            'detector_distance', needed(geometry, 'DistanceOriginDetector'));
else
    scan = raysum.parallel_beam(common{:});
end
end

function scan = from_vectors(type, detector, vectors)
if ~ismatrix(vectors) || size(vectors, 2) ~= type.columns
    refuse('Vectors has size %s, but %s needs %d columns.', mat2str(size(vectors)), type.name, type.columns);
end
n = type.ndim;
common = {'center', vectors(:, n + (1:n)), 'u', vectors(:, 2 * n + (1:n))};
if n == 3
    common = [common, {'v', vectors(:, 10:12)}];
end
if type.columns == 13
    common = [common, {'radius', vectors(:, 13)}];
end
if type.has_source
    scan = raysum.cone_vectors(detector, 'source', vectors(:, 1:n), common{:});
else
    scan = raysum.parallel_vectors(detector, 'ray', vectors(:, 1:n), common{:});
end
end
