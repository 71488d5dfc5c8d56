function warn_of_model(type)
%WARN_OF_MODEL Says once that the CPU projector types all have one model here.
persistent warned
if isempty(warned)
    mlock();
    warned = true;
    warning('raysum:astra:projectorModel', ...
            'Raysum computes the ''%s'' projector, like every other type, by Joseph''s method.', type);
end
end
