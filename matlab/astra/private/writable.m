function object = writable(id)
%WRITABLE The data object of an id, which must be no link: ASTRA would write through that, into the caller's array.
object = objects('get', '', id);
if object.is_linked
    unsupported(['writing to the linked array %d, since a caller''s arrays are never changed. ' ...
                 'Make an output with ''create'' and read it with ''get_single'''], id);
end
end
