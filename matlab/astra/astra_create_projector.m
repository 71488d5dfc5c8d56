function proj_id = astra_create_projector(type, proj_geom, vol_geom, options)
%ASTRA_CREATE_PROJECTOR The id of a new projector: 'cuda', 'cuda3d', or a CPU type such as 'linear'.
config = astra_struct(type);
config.ProjectionGeometry = proj_geom;
config.VolumeGeometry = vol_geom;
if nargin > 3
    config.options = options;
end
if strcmp(config.type, 'cuda3d')
    proj_id = astra_mex_projector3d('create', config);
else
    proj_id = astra_mex_projector('create', config);
end
end
