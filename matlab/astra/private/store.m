function store(id, values)
%STORE Puts new values into a data object.
object = writable(id);
object.values = fitted(values, astra_geom_size(object.geometry));
objects('set', object.kind, id, object);
end
