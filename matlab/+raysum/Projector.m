classdef Projector
    %PROJECTOR The projection of one grid along one scan: y = A * x and x = A' * y.
    %   A = raysum.Projector(grid, scan, name, value, ...)
    %
    %   Volumes have size [nx ny nz] and projections [cols rows views]; further axes are a batch. Results are single.
    %
    %   device               'auto' (a GPU if one is usable), 'cpu', 'cuda', 'cuda:N', or a cell array of 'cuda:N'
    %   model                'joseph' or 'footprint'; by default chosen from the geometry
    %   precision            'fast' (may use tensor cores; error at most 3e-4, with footprints 1.5e-3) or 'exact' (3e-5)
    %   supersampling        Averages n x n rays for each pixel, or [cols rows] rays, or n in 2D. By default one,
    %                        and more where voxels inside the beam would fall between the rays
    %   voxel_supersampling  The interpolating back projection averages n points along each axis of a voxel
    %   memory_limit         The most bytes that a call holds on each device
    %   threads, streams     The CPU threads, and the most CUDA streams

    properties (SetAccess = private)
        grid
        scan
    end

    properties (SetAccess = private, Hidden)
        % All that the gateway needs to prepare the projector, which it does again whenever it has forgotten it.
        native
    end

    methods
        function obj = Projector(grid, scan, varargin)
            if nargin < 2 || ~isa(grid, 'raysum.Grid') || ~isa(scan, 'raysum.Scan')
                error('raysum:invalidArgument', 'The first two arguments must be a raysum.Grid and a raysum.Scan.');
            end
            obj.grid = grid;
            obj.scan = scan;
            options = cellfun(@(value) raysum.internal.characters(value), varargin, 'UniformOutput', false);
            obj.native = struct('kind', 'raysum.Projector', 'grid', grid.native, 'scan', scan.native, ...
                                'options', {options}, 'views', []);
            raysum.internal.call('workspace_bytes', obj.native);  % Bad options are refused now.
        end

        function projections = forward_project(obj, varargin)
            %FORWARD_PROJECT Line integrals in world units, by the projector's model. The same as A * x.
            projections = raysum.internal.call('forward_project', obj, varargin{:});
        end

        function volume = back_project(obj, varargin)
            %BACK_PROJECT The same as A' * y. With 'interpolate', true, the interpolating back projection.
            volume = raysum.internal.call('back_project', obj, varargin{:});
        end

        function projections = mtimes(obj, volume)
            if ~isa(obj, 'raysum.Projector') || isa(volume, 'raysum.internal.Transposed')
                error('raysum:invalidArgument', ...
                      'A can only stand to the left of a volume. Add parentheses, as in c * (A * (A'' * y)).');
            end
            projections = raysum.internal.call('forward_project', obj, volume);
        end

        function transposed = ctranspose(obj)
            transposed = raysum.internal.Transposed(obj);
        end

        function transposed = transpose(obj)
            transposed = raysum.internal.Transposed(obj);
        end

        function obj = subset(obj, varargin)
            %SUBSET A.subset(views) is the projector of scan.subset(views), which shares this one's resources.
            before = obj.scan;
            chosen = obj.native.views;
            if isempty(chosen)
                chosen = 1:before.views;
            end
            obj.scan = before.subset(varargin{:});
            obj.native.views = reshape(chosen(varargin{1}), 1, []);
        end

        function projections = squared_row_norms(obj)
            %SQUARED_ROW_NORMS The diagonal of A * A': for each pixel, the sum of its squared weights.
            projections = raysum.internal.call('squared_row_norms', obj);
        end

        function value = norm(obj, varargin)
            %NORM norm(A, 'tolerance', 1e-5) is the largest singular value, by the Lanczos method.
            value = raysum.internal.call('norm', obj, varargin{:});
        end

        function matrix = as_sparse(obj)
            %AS_SPARSE The matrix M for which M * x(:) is A * x as a column.
            matrix = raysum.internal.call('transposed_matrix', obj).';
        end

        function handle = as_function(obj)
            %AS_FUNCTION For lsqr: f(x, 'notransp') is A * x and f(y, 'transp') is A' * y, on double columns.
            handle = @(columns, mode) raysum.internal.on_columns(obj, columns, mode);
        end

        function handle = as_normal_function(obj)
            %AS_NORMAL_FUNCTION For pcg: f(x) is A' * (A * x), on double columns.
            apply = as_function(obj);
            handle = @(columns) apply(apply(columns, 'notransp'), 'transp');
        end

        function name = model(obj)
            %MODEL 'joseph' or 'footprint', as given or chosen.
            name = raysum.internal.call('model', obj);
        end

        function text = describe(obj)
            %DESCRIBE For people and logs: the device and the kernels. The wording may change.
            text = raysum.internal.call('describe', obj);
        end

        function bytes = workspace_bytes(obj)
            %WORKSPACE_BYTES The device memory that this projector, its parent and their subsets hold.
            bytes = raysum.internal.call('workspace_bytes', obj);
        end

        function disp(obj)
            fprintf('  raysum.Projector: volumes %s, projections %s\n', ...
                    mat2str(obj.grid.shape), mat2str(obj.scan.shape));
        end
    end
end
