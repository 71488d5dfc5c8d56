function list = gpus()
%GPUS The usable GPUs: a struct array with index, name and memory_bytes. The device of one is 'cuda:INDEX'.
found = raysum.internal.call('gpus');
list = struct('index', {}, 'name', {}, 'memory_bytes', {});
for k = 1:numel(found)
    list(k) = found{k};
end
end
