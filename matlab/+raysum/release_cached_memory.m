function release_cached_memory()
%RELEASE_CACHED_MEMORY Frees what Raysum keeps between calls, on the host and on the GPUs. Projectors stay valid.
raysum.internal.call('release_cached_memory');
end
