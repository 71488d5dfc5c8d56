classdef Transposed
    %TRANSPOSED What A' is for a raysum.Projector: A' * y is the exact adjoint.

    properties (SetAccess = private)
        projector
    end

    methods
        function obj = Transposed(projector)
            obj.projector = projector;
        end

        function volume = mtimes(obj, projections)
            if ~isa(obj, 'raysum.internal.Transposed') || isa(projections, 'raysum.Projector')
                error('raysum:invalidArgument', ...
                      'A'' can only stand to the left of projections. Add parentheses, as in c * (A'' * (A * x)).');
            end
            volume = raysum.internal.call('back_project', obj.projector, projections);
        end

        function projector = ctranspose(obj)
            projector = obj.projector;
        end

        function projector = transpose(obj)
            projector = obj.projector;
        end
    end
end
