function [id, values] = project_with(type, data, proj_id, wants_values)
%PROJECT_WITH project_once for TYPE 'FP' or 'BP', with the geometries and the device of a 2D projector.
object = objects('get', 'projector', proj_id);
if object.is_cuda
    type = [type '_CUDA'];
end
config = struct('type', type, 'ProjectorId', proj_id);
[id, values] = project_once(config, data, object.proj_geom, object.vol_geom, wants_values);
end
