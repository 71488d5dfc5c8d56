function values = from_raysum(values, type, ndim, projector)
%FROM_RAYSUM The inverse of to_raysum.
if ndim == 2 && strcmp(type, '-vol')
    values = flipud(values.');
else
    values = to_raysum(values, type, ndim, projector);
end
end
