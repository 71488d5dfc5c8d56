function values = to_raysum(values, type, ndim, projector)
%TO_RAYSUM An array of ASTRA's TYPE '-vol' or '-sino' in NDIM dimensions, in Raysum's layout.
if ndim == 2 && strcmp(type, '-vol')
    values = flipud(values).';  % ASTRA's first row is at the largest y.
elseif ndim == 2
    values = values.';
elseif strcmp(type, '-sino') && projector.scan.ndim == 3
    values = permute(values, [1 3 2]);
end
end
