function result = on_columns(projector, columns, mode)
%ON_COLUMNS A * x for MODE 'notransp' and A' * y for 'transp', on each column, in double.
shapes = {projector.grid.shape, projector.scan.shape};
command = 'forward_project';
if strcmp(mode, 'transp')
    shapes = shapes([2 1]);
    command = 'back_project';
elseif ~strcmp(mode, 'notransp')
    error('raysum:invalidArgument', 'The second argument must be ''notransp'' or ''transp''.');
end
if ~ismatrix(columns) || size(columns, 1) ~= prod(shapes{1})
    error('raysum:invalidArgument', 'The argument has size %s, but its columns must have %d elements.', ...
          mat2str(size(columns)), prod(shapes{1}));
end
if issparse(columns)
    columns = full(columns);
end
count = size(columns, 2);
result = raysum.internal.call(command, projector, reshape(columns, [shapes{1}, count]));
result = reshape(double(result), prod(shapes{2}), count);
end
