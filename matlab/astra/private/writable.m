function object = writable(id)
%WRITABLE A data object that may be written. ASTRA would write through a link, into the caller's own array.
object = objects('get', '', id);
if object.is_linked
    unsupported(['writing to the linked array %d, since a caller''s arrays are never changed. ' ...
                 'Make an output with ''create'' and read it with ''get_single'''], id);
end
end
