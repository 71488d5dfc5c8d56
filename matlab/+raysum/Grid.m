classdef Grid
    %GRID The voxels of a volume: an immutable value.
    %   grid = raysum.Grid([nx ny nz], 'voxel_size', 1, 'center', [0 0 0]), with [nx ny] in 2D.
    %   grid = raysum.Grid.covering(scan) is the natural grid of a scan.
    %
    %   voxel_size is one number, or [hx hy hz]. Voxel (i, j, k) is centred at
    %   center + ([i j k] - (shape + 1) / 2) .* voxel_size.

    properties (SetAccess = private)
        shape       % The size of a volume: [nx ny nz], or [nx ny].
        ndim        % 2 or 3.
        voxel_size  % [hx hy hz], or [hx hy].
        center      % [x y z], or [x y].
    end

    properties (SetAccess = private, Hidden)
        native
    end

    methods
        function obj = Grid(varargin)
            obj.native = raysum.internal.call('grid', varargin{:});
            obj.shape = obj.native.shape;
            obj.ndim = numel(obj.shape);
            obj.voxel_size = obj.native.voxel_size;
            obj.center = obj.native.center;
        end

        function same = eq(a, b)
            same = strcmp(class(a), class(b)) && isequal(a.native, b.native);
        end

        function differ = ne(a, b)
            differ = ~eq(a, b);
        end

        function disp(obj)
            fprintf('  raysum.Grid(%s, ''voxel_size'', %s, ''center'', %s)\n', ...
                    mat2str(obj.shape), mat2str(obj.voxel_size), mat2str(obj.center));
        end
    end

    methods (Static)
        function grid = covering(varargin)
            %COVERING The grid around a scan's axis, with voxels as large as the pixels are there.
            found = raysum.internal.call('covering', varargin{:});
            grid = raysum.Grid(found.shape, 'voxel_size', found.voxel_size, 'center', found.center);
        end
    end
end
