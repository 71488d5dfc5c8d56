function names = gpu_options()
%GPU_OPTIONS The options that to_projector reads.
names = {'GPUindex', 'DetectorSuperSampling', 'VoxelSuperSampling', 'PixelSuperSampling'};
end
