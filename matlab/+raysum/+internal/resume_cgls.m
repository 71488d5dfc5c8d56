function [volume, state] = resume_cgls(state, varargin)
%RESUME_CGLS raysum.cgls, which goes on from STATE unless that is [], and returns the state for the next call.
%   Calls that pass the last volume as 'start', and otherwise the same problem, give the bits of one long run.
[volume, state] = raysum.internal.call('resume_cgls', state, varargin{:});
end
