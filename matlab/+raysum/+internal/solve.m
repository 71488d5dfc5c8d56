function [volume, result] = solve(method, iterations, varargin)
%SOLVE Runs a solver, with ITERATIONS as the default, and raises the error of its callback when C++ has returned.
[volume, result, failure] = raysum.internal.call('solve', method, iterations, @report, varargin{:});
if ~isempty(failure)
    rethrow(failure);
end
end

function [stop, failure] = report(callback, iteration, residual, ticket)
state = struct('iteration', iteration, 'residual', residual, 'volume', @() raysum_mex('present_volume', ticket));
failure = [];
try
    stop = asks_to_stop(callback, state);
catch cause
    stop = true;
    failure = struct('identifier', cause.identifier, 'message', cause.message, 'stack', cause.stack);
end
end

function stop = asks_to_stop(callback, state)
% Through ans, the callback may or may not have an output. %#ok<*NOANS>
ans = [];
callback(state);
stop = islogical(ans);
if stop && ~isscalar(ans)
    error('raysum:invalidArgument', ...
          'callback returned a logical array of size %s, but one answer ends the whole batch. Use all or any.', ...
          mat2str(size(ans)));
end
stop = stop && ans;
end
