function pairs = filter_arguments(options, scan)
%FILTER_ARGUMENTS The options of raysum.fbp for those of FBP and FDK. ASTRA's own filters are twice Raysum's kernels.
pairs = {'weighting', 'uniform'};
if option(options, 'ShortScan', false) && strcmp(scan.beam, 'cone')
    pairs = {'weighting', 'auto'};
end
pairs = [pairs, {'padding', 0}];  % ASTRA takes everything beyond the detector for air.
name = lower(option(options, 'FilterType', 'ram-lak'));
cutoff = option(options, 'FilterD', 1);
is_window = any(strcmp(name, {'ram-lak', 'shepp-logan', 'cosine', 'hamming', 'hann'}));
if ~(cutoff == 1 || (is_window && cutoff > 0 && cutoff < 1))
    unsupported('a FilterD of %s with the filter ''%s''', mat2str(cutoff), name);
end
if is_window || strcmp(name, 'parzen')
    pairs = [pairs, {'filter', strrep(name, 'ram-lak', 'ramp'), 'cutoff', cutoff}];
elseif strcmp(name, 'none')
    pairs = [pairs, {'kernel', 0.5}];
elseif any(strcmp(name, {'projection', 'sinogram', 'rprojection', 'rsinogram'}))
    pairs = [pairs, {'kernel', custom_kernels(name, needed(options, 'FilterSinogramId'), scan) / 2}];
else
    unsupported('the filter ''%s''', name);
end
end

function kernels = custom_kernels(name, id, scan)
object = objects('get', 'data2d', id);
kernels = double(object.values).';
if any(strcmp(name, {'projection', 'rprojection'}))
    if size(kernels, 2) ~= 1
        refuse('The filter has %d rows, but ''%s'' needs one.', size(kernels, 2), name);
    end
elseif size(kernels, 2) ~= scan.views
    refuse('The filter has %d rows, but ''%s'' needs one for each of %d views.', size(kernels, 2), name, scan.views);
end
if name(1) ~= 'r'
    width = 2 ^ nextpow2(2 * scan.detector(1)) / 2 + 1;
    if size(kernels, 1) ~= width
        refuse('The filter is %d wide, but the spectrum of %d detectors needs %d.', ...
               size(kernels, 1), scan.detector(1), width);
    end
    kernels = fftshift(real(ifft([kernels; kernels(end - 1:-1:2, :)], [], 1)), 1);
end
if size(kernels, 1) == 1
    kernels = [0; 1] * kernels;  % A single row would be read as one kernel for all views.
end
end
