classdef Scan
    %SCAN The rays of a measurement, view by view: an immutable value.
    %   It is made by raysum.parallel_beam, cone_beam, parallel_vectors or cone_vectors. Each vector has a row
    %   [x y z] for each view, or [x y] in 2D, and is [] where the scan has no such thing. Pixel (c, r) of a view is
    %   centred at center + (c - (cols + 1) / 2) u + (r - (rows + 1) / 2) v.

    properties (SetAccess = private)
        shape     % The size of the projections: [cols rows views], or [cols views].
        ndim      % 2 or 3.
        views     % The number of views.
        detector  % [cols rows], or cols.
        beam      % 'parallel' or 'cone'. A fan beam is a cone beam in 2D.
        ray       % The direction of parallel rays.
        source    % Where the rays of a cone start.
        center    % The centre of the detector.
        u         % The step from one column to the next.
        v         % The step from one row to the next.
        radius    % The radius of a curved detector, one for each view.
    end

    properties (SetAccess = private, Hidden)
        native
    end

    methods
        function obj = Scan(native)
            if nargin ~= 1 || ~isstruct(native)
                error('raysum:invalidArgument', ...
                      'A Scan is made by raysum.parallel_beam, cone_beam, parallel_vectors or cone_vectors.');
            end
            obj.native = raysum.internal.call('scan', native);
            for name = {'detector', 'beam', 'ray', 'source', 'center', 'u', 'v', 'radius'}
                obj.(name{1}) = obj.native.(name{1});
            end
            obj.views = size(obj.u, 1);
            obj.shape = [obj.detector, obj.views];
            obj.ndim = numel(obj.shape);
        end

        function scan = subset(obj, varargin)
            %SUBSET scan.subset(views): indices from 1, in any order, or a logical mask.
            scan = raysum.Scan(raysum.internal.call('subset', obj, varargin{:}));
        end

        function scan = shifted(obj, varargin)
            %SHIFTED scan.shifted([x y z]) moves source and detector, with one row for all views or one for each.
            scan = raysum.Scan(raysum.internal.call('shifted', obj, varargin{:}));
        end

        function scan = rotated(obj, varargin)
            %ROTATED scan.rotated(angle, 'axis', [0 0 1], 'center', [0 0 0]) turns them by the right-hand rule.
            scan = raysum.Scan(raysum.internal.call('rotated', obj, varargin{:}));
        end

        function scan = corrected(obj, varargin)
            %CORRECTED scan.corrected('shift_u', 0, 'shift_v', 0, 'roll', 0) fits images that have moved by that.
            scan = raysum.Scan(raysum.internal.call('corrected', obj, varargin{:}));
        end

        function scan = binned(obj, varargin)
            %BINNED scan.binned([cols rows]) merges that many pixels into one. One number holds for both axes.
            scan = raysum.Scan(raysum.internal.call('binned', obj, varargin{:}));
        end

        function text = to_json(obj)
            %TO_JSON The scan as versioned JSON, which from_json and Python read back exactly.
            text = raysum.internal.scan_to_json(obj);
        end

        function save(obj, path, varargin)
            %SAVE Writes to_json to a file. An existing file is replaced in one step, or left as it was.
            %   One that holds anything but a saved scan is replaced only by scan.save(path, 'force', true).
            path = raysum.internal.characters(path);
            has_force = numel(varargin) == 2 && strcmp(varargin{1}, 'force') && islogical(varargin{2}) && ...
                        isscalar(varargin{2});
            if ~isempty(varargin) && ~has_force
                error('raysum:invalidArgument', 'The only option of save is ''force'', which is true or false.');
            end
            if ~(has_force && varargin{2}) && ischar(path) && isrow(path) && isfile(path)
                text = raysum.internal.json_text(path);
                if ~isempty(text) && isempty(strfind(text, '"raysum.scan"'))
                    error('raysum:invalidArgument', ...
                          '''%s'' is no saved scan. Choose another name, or pass ''force'', true to replace it.', path);
                end
            end
            raysum.internal.call('write_file', path, raysum.internal.scan_to_json(obj));
        end

        function same = eq(a, b)
            same = strcmp(class(a), class(b)) && isequal(a.native, b.native);
        end

        function differ = ne(a, b)
            differ = ~eq(a, b);
        end

        function disp(obj)
            fprintf('  raysum.Scan: %s beam, %d views, detector %s\n', obj.beam, obj.views, mat2str(obj.detector));
        end
    end

    methods (Static)
        function scan = from_json(text)
            %FROM_JSON Reads what to_json wrote.
            scan = raysum.internal.scan_from_json(raysum.internal.characters(text), 'text');
        end

        function scan = load(path)
            %LOAD Reads what save wrote, here or in Python.
            path = raysum.internal.characters(path);
            if ~ischar(path) || ~isrow(path)
                error('raysum:invalidArgument', 'path is of class %s, but must be the name of a file.', class(path));
            elseif ~isfile(path)
                error('raysum:invalidArgument', 'There is no file ''%s''.', path);
            end
            scan = raysum.internal.scan_from_json(raysum.internal.json_text(path), ['''' path '''']);
        end
    end
end
