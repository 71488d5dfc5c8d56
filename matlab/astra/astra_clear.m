function astra_clear()
%ASTRA_CLEAR Deletes every object.
manage('', 'clear');
raysum.release_cached_memory();
end
