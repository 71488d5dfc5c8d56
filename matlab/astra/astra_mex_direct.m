function result = astra_mex_direct(command, proj_id, data)
%ASTRA_MEX_DIRECT astra_mex_direct('FP3D' or 'BP3D', proj_id, array) projects without data objects.
%   The result is single if the array is, and else double.
object = objects('get', 'projector3d', proj_id);
projector = to_projector(object.vol_geom, object.proj_geom, object.options, true);
switch word(command, 'The command')
    case 'FP3D'
        result = from_raysum(projector * fitted(data, astra_geom_size(object.vol_geom)), '-sino', 3, projector);
    case 'BP3D'
        projections = to_raysum(fitted(data, astra_geom_size(object.proj_geom)), '-sino', 3, projector);
        result = projector.back_project(projections, 'interpolate', true);
    otherwise
        unsupported('the command ''%s'' of astra_mex_direct', command);
end
if ~isa(data, 'single')
    result = double(result);
end
end
