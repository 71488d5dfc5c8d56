"""The MATLAB package, under Octave, against Python. A MATLAB array is the transpose of Python's."""

import re

import numpy as np
import pytest

import raysum as rs
from manual import ROOT, examples
from octave_session import TOOLBOX, OctaveError
from support import distance, noise

ANGLES = np.arange(8) * 0.78 + 0.1
ORBIT = {"source_distance": 30, "detector_distance": 10}
SETUP = """
angles = (0:7) * 0.78 + 0.1;
orbit = {'source_distance', 30, 'detector_distance', 10};
grid = raysum.Grid([3 5 7], 'voxel_size', [1.1 0.9 0.8], 'center', [0.1 0.2 0.3]);
scan = raysum.cone_beam(angles, [9 6], 'pixel_size', [1.2 1.4], orbit{:});
A = raysum.Projector(grid, scan, 'device', 'cpu');
"""
GRID = rs.Grid((7, 5, 3), (0.8, 0.9, 1.1), (0.1, 0.2, 0.3))
SCAN = rs.cone_beam(ANGLES, (6, 9), (1.4, 1.2), **ORBIT)
A = rs.Projector(GRID, SCAN, device="cpu")
X = abs(noise(GRID.shape, 1))
Y = A(X)


def same(result, expected):
    """Bit for bit, and of the same size but for MATLAB's trailing ones."""
    assert result.dtype == expected.dtype
    assert result.shape + (1,) * (expected.ndim - result.ndim) == expected.T.shape
    np.testing.assert_array_equal(result.T.reshape(expected.shape), expected)


@pytest.mark.parametrize("batch", [(), (2,), (2, 1), (0,)])
@pytest.mark.parametrize(
    ("shape", "detector", "views"),
    [((7, 5, 3), (6, 9), 8), ((1, 5, 3), (1, 9), 8), ((1, 1, 3), (1, 9), 1), ((5, 3), (9,), 8)],
)
def test_projections_match_python(octave, shape, detector, views, batch):
    B = rs.Projector(rs.Grid(shape), rs.parallel_beam(ANGLES[:views], detector), device="cpu")
    x = noise((*batch, *shape), 2)
    result = octave(
        """
        A = raysum.Projector(raysum.Grid(shape), raysum.parallel_beam(angles, detector), 'device', 'cpu');
        y = A * x; back = A' * y; smooth = A.back_project(y, 'interpolate', true); norms = A.squared_row_norms();
        assert(isequal(A.forward_project(x), y, (A')' * x) && isequal(A.back_project(y), back, A.' * y));
        """,
        "y back smooth norms",
        x=x.T,
        shape=shape[::-1],
        detector=detector[::-1],
        angles=ANGLES[:views],
    )
    same(result.y, B(x))
    same(result.back, B.T(B(x)))
    same(result.smooth, B.back_project(B(x), interpolate=True))
    same(result.norms, B.squared_row_norms())


@pytest.mark.parametrize("kind", ["double", "logical", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))])
def test_every_real_class_is_converted(octave, kind):
    x = np.round(40 * noise(GRID.shape, 3)).clip(-127, 127)
    held = x != 0 if kind == "logical" else x.clip(0) if kind.startswith("u") else x
    same(octave(f"{SETUP} y = A * {kind}(x);", "y", x=x.T).y, A(held))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("scan", SCAN),
        (
            "raysum.parallel_beam(angles', [9 6], 'pixel_size', [2 3], 'axis_column', 1:8, 'axis_row', 2, 'tilt', .3)",
            rs.parallel_beam(ANGLES, (6, 9), (3, 2), axis_column=range(1, 9), axis_row=2, tilt=0.3),
        ),
        (
            "raysum.cone_beam(angles, [9 6], orbit{:}, 'axis_column', 3, 'rise_per_turn', 4, 'curved', true)",
            rs.cone_beam(ANGLES, (6, 9), axis_column=3, rise_per_turn=4, curved=True, **ORBIT),
        ),
        ("raysum.cone_beam(1, 9, orbit{:}, 'axis_column', [])", rs.cone_beam([1], 9, **ORBIT)),
        (
            "raysum.parallel_vectors(4, 'ray', [0 1; 1 2], 'center', [3; 4], 'u', [1 0])",
            rs.parallel_vectors(4, ray=[(0, 1), (1, 2)], center=(3, 4), u=(1, 0)),
        ),
        (
            "raysum.cone_vectors([9 6], 'source', scan.source, 'center', scan.center, 'u', scan.u, 'v', [0 0 2], "
            "'radius', 50)",
            rs.cone_vectors((6, 9), source=SCAN.source, center=SCAN.center, u=SCAN.u, v=(0, 0, 2), radius=50),
        ),
        ("scan.subset([8 1 1])", SCAN[[7, 0, 0]]),
        ("scan.subset(angles > 3)", SCAN[ANGLES > 3]),
        ("scan.shifted([1 2 3])", SCAN.shifted((1, 2, 3))),
        ("scan.rotated(.2, 'axis', [1 2 3], 'center', [3 1 2])", SCAN.rotated(0.2, axis=(1, 2, 3), center=(3, 1, 2))),
        ("scan.corrected('shift_u', 1:8, 'shift_v', 2, 'roll', .1)", SCAN.corrected(range(1, 9), 2, 0.1)),
        ("scan.binned([3 2])", SCAN.binned((2, 3))),
        ("raysum.join_scans({scan.subset(2), scan})", rs.join_scans([SCAN[1], SCAN])),
    ],
)
def test_scans_match_python_and_share_its_files(octave, tmp_path, code, expected):
    (tmp_path / "python.json").write_text(expected.to_json(), "utf-8-sig")  # as an editor may save it
    result = octave(
        f"""{SETUP} made = {code}; made.save([folder '/matlab.json']);
        assert(made == raysum.Scan.load([folder '/python.json']) && made == raysum.Scan.from_json(made.to_json()));
        assert(made ~= made.rotated(1) && made ~= grid);
        natural = raysum.Grid.covering(made);
        values = [made.shape, natural.shape, natural.voxel_size, natural.center];
        """,
        "values",
        folder=str(tmp_path),
    )
    assert rs.Scan.load(tmp_path / "matlab.json") == expected
    grid = rs.Grid.covering(expected)
    assert list(result.values[0]) == [*expected.shape[::-1], *grid.shape[::-1], *grid.voxel_size[::-1], *grid.center]


def test_saving_replaces_other_data_only_with_force(octave, tmp_path):
    (file := tmp_path / "data").write_text("counts")
    with pytest.raises(OctaveError, match="is no saved scan"):
        octave(SETUP + "scan.save(file);", file=str(file))
    assert file.read_text() == "counts"
    octave(SETUP + "scan.save(file, 'force', true); scan.save(file);", file=str(file))
    assert rs.Scan.load(file) == SCAN


def test_coarse_pixels_take_the_rays_that_they_take_in_python(octave):
    result = octave(
        SETUP + "scan = raysum.parallel_beam(0:19, [9 2], 'pixel_size', [1 3.2], 'check_angles', false);"
        "chosen = raysum.Projector(grid, scan, 'device', 'cpu') * x;"
        "given = raysum.Projector(grid, scan, 'device', 'cpu', 'supersampling', [1 4]) * x;",
        "chosen given",
        x=X.T,
    )
    B = rs.Projector(GRID, rs.parallel_beam(np.arange(20), (2, 9), (3.2, 1), check_angles=False), device="cpu")
    assert B.supersampling == (4, 1)
    same(result.chosen, B(X))
    same(result.given, B(X))


def test_saving_follows_a_link_and_keeps_the_mode(octave, tmp_path):
    (tmp_path / "real").touch(0o640)
    (tmp_path / "link").symlink_to("real")
    octave(SETUP + "scan.save(file);", file=str(tmp_path / "link"))
    assert rs.Scan.load(tmp_path / "real") == SCAN
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "real"]


RESPONSES = abs(noise((8, 5), 4)).astype(float)
MASK = X > 0.3


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("raysum.fbp(A, y)", lambda: rs.fbp(A, Y)),
        (
            "raysum.fbp(A, y, 'filter', 'hann', 'cutoff', .7, 'padding', 2, 'weighting', 'uniform')",
            lambda: rs.fbp(A, Y, filter="hann", cutoff=0.7, padding=2, weighting="uniform"),
        ),
        ("raysum.fbp(A, y, 'filter', responses)", lambda: rs.fbp(A, Y, filter=RESPONSES)),
        ("raysum.fbp(A, y, 'kernel', [1 2 4])", lambda: rs.fbp(A, Y, kernel=[1, 2, 4])),
        *(
            (f"raysum.{name}(A, y)", lambda name=name: getattr(rs, name)(A, Y))
            for name in ("sirt", "sart", "cgls", "osem")
        ),
        ("raysum.tv(A, y, 'weight', .1)", lambda: rs.tv(A, Y, weight=0.1)),
        (
            "raysum.sirt(A, y, 'iterations', 3, 'start', x / 2, 'min', .1, 'max', [1; 2; 3], 'relaxation', 1.5, "
            "'volume_mask', x > .3, 'data_weights', reshape(1:8, 1, 1, 8), 'interpolate', true)",
            lambda: rs.sirt(
                A,
                Y,
                iterations=3,
                start=X / 2,
                min=0.1,
                max=np.array([1, 2, 3]),
                relaxation=1.5,
                volume_mask=MASK,
                data_weights=np.arange(1, 9).reshape(8, 1, 1),
                interpolate=True,
            ),
        ),
        ("raysum.sart(A, y, 'subsets', 4, 'order', [4 1 1])", lambda: rs.sart(A, Y, subsets=4, order=[3, 0, 0])),
        ("raysum.cgls(A, cat(4, y, y + 1), 'tolerance', .1)", lambda: rs.cgls(A, np.stack([Y, Y + 1]), tolerance=0.1)),
        ("subset(A.subset([8 2 5]), [false true true]) * x", lambda: A[[1, 4]](X)),
        (
            "raysum.Projector(grid, scan, 'device', 'cpu', 'supersampling', 2, 'threads', 1, 'precision', 'exact') * x",
            lambda: rs.Projector(GRID, SCAN, device="cpu", supersampling=2)(X),
        ),
        (
            "raysum.fbp(raysum.Projector(grid, scan, 'device', 'cpu', 'voxel_supersampling', 2), y)",
            lambda: rs.fbp(rs.Projector(GRID, SCAN, device="cpu", voxel_supersampling=2), Y),
        ),
    ],
)
def test_calls_match_python_and_leave_their_inputs(octave, code, expected):
    result = octave(f"{SETUP} result = {code};", "result x y", x=X.T, y=Y.T, responses=RESPONSES.T)
    same(result.result, expected())
    same(result.x, X)
    same(result.y, Y)


def test_the_matrix_the_norm_and_the_handles_agree(octave):
    result = octave(
        SETUP
        + """
        M = A.as_sparse(); f = A.as_function(); normal = A.as_normal_function(); largest = norm(A);
        columns = f([x(:), 2 * x(:)], 'notransp'); back = f(double(y(:)), 'transp');
        [solution, flag] = pcg(@(v) normal(v) + v, back, 1e-5, 200);
        assert(flag == 0 && numel(raysum.gpus()) == gpus && strcmp(A.describe(), description));
        """,
        "M largest columns back solution",
        x=X.T,
        y=Y.T,
        gpus=len(rs.gpus()),
        description=A.describe(),
    )
    matrix = result.M.toarray()
    np.testing.assert_array_equal(matrix, A.as_sparse().toarray())
    assert result.largest.item() == pytest.approx(np.linalg.norm(matrix, 2), rel=1e-4)
    same(result.columns, np.stack([Y.ravel(), 2 * Y.ravel()]).astype(float))
    same(result.back, A.T(Y).reshape(1, -1).astype(float))
    assert distance(result.solution, np.linalg.solve(matrix.T @ matrix + np.eye(X.size), result.back)) < 1e-3


def test_a_callback_sees_each_iteration_and_can_stop(octave):
    states = []
    expected = rs.sirt(A, Y, iterations=3, callback=lambda state: states.append(state.residual))
    result = octave(
        SETUP
        + """
        [x, info] = raysum.sirt(A, y, 'callback', @(state) state.iteration == 3);
        seen = containers.Map();
        remember = @(key, value) subsasgn(seen, substruct('()', {key}), value);
        raysum.sirt(A, y, 'iterations', 3, 'callback', @(state) remember('volume', state.volume()));
        raysum.sirt(A, y, 'iterations', 3, 'callback', @(state) remember('model', A * state.volume()));
        raysum.sirt(A, y, 'iterations', 3, 'callback', @(state) fprintf('%.17g ', state.residual));
        [volume, model, values] = deal(seen('volume'), seen('model'), [info.iterations, info.residual]);
        raysum.sirt(A, y, 'iterations', 1, 'callback', @(state) remember('late', state.volume));
        late = seen('late');
        try, late(); catch cause, message = cause.message; end
        """,
        "x volume model values message",
        y=Y.T,
    )
    same(result.x, expected)
    same(result.volume, expected)
    same(result.model, A(expected))
    assert list(map(float, result.printed.split())) == states
    assert list(result.values[0]) == [3, states[-1]]
    assert "only during the callback" in result.message.item()


def test_an_approximate_scan_warns(octave):
    result = octave(SETUP + "raysum.fbp(A.subset(1:2), y(:, :, 1:2)); [~, id] = lastwarn();", "id", y=Y.T)
    assert result.id.item() == "raysum:reconstruction"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("A * complex(x, 1)", "volume is a complex single array of size [3 5 7], but must be a real, full array"),
        ("A * sparse(3, 5)", "volume is a sparse double array of size [3 5]"),
        ("A * {x}", "volume is a cell array of size [1 1]"),
        ("A * 'text'", "volume is 'text'"),
        ("A * struct()", "volume is of class struct"),
        ("A * @sin", "volume is of class function_handle"),
        ("A * containers.Map()", "volume is of class containers.Map"),
        ("A * grid", "volume is a raysum.Grid"),
        ("A * []", "volume has size [0 0 1], but this grid needs [nx ny nz] = [3 5 7]."),
        ("A * permute(x, [3 2 1])", "size [7 5 3], but this grid needs [nx ny nz] = [3 5 7]. Permute"),
        ("A * x(:)", "size [105 1 1], but this grid needs [nx ny nz] = [3 5 7]. Reshape"),
        ("A' * x", "projections has size [3 5 7], but this scan needs [cols rows views] = [9 6 8]."),
        ("2 * A", "Add parentheses"),
        ("A' * A", "Add parentheses"),
        ("A.back_project()", "projections is missing"),
        ("A.back_project(y, 'interpolate')", "'interpolate' has no value"),
        ("A.back_project(y, 'interpolate', 2)", "interpolate is 2, but must be true or false"),
        ("A.back_project(y, true)", "must be the name of an option"),
        ("A.subset(0)", "views holds 0, but must be from 1 to 8"),
        ("A.subset(1.5)", "views is 1.5, but must be whole numbers"),
        ("A.subset(true)", "a mask of length 8"),
        ("A.subset(false(1, 8))", "views selects nothing"),
        ("feval(A.as_function(), 1, 'transp')", "columns must have 432 elements"),
        ("raysum.Grid([3 0 7])", "shape is [3 0 7], but every size"),
        ("raysum.Grid(3)", "must be [nx ny nz]"),
        ("raysum.Grid([3 NaN])", "must be whole numbers"),
        ("raysum.Grid([3 5], 'voxel_size', [1 -2])", "voxel_size is [1 -2], but must be positive"),
        ("raysum.Grid([3 5], 'center', 1)", "center is 1, but must be [x y]"),
        ("raysum.Grid([3 5], 'size', 1)", "no option 'size'. The options are 'voxel_size', 'center'"),
        ("raysum.cone_beam(angles, 9)", "'source_distance' is missing"),
        ("raysum.parallel_beam([0 NaN], 9)", "angles holds nan at index 2"),
        ("raysum.parallel_beam(0, 9, 'axis_row', 1)", "pass [cols rows]"),
        ("raysum.parallel_vectors(4, 'ray', [0 1; 0 0], 'center', [0 0], 'u', [1 0])", "ray of view 2 is (0, 0)"),
        ("raysum.parallel_vectors([4 2], 'ray', [0 1 0], 'center', [0 0 0], 'u', [1 0 0])", "v is missing"),
        ("scan.shifted([1 2])", "offset is [1 2], but must be [x y z]"),
        ("scan.binned([10 2])", "factor is [10 2], but must be from 1 to the size of the detector, [9 6]"),
        ("raysum.join_scans({scan, scan.binned([3 1])})", "detector [3 6] at index 2, but all must match the first"),
        ("raysum.cone_beam(1:2, 9, 'source_distance', [5 -1], 'detector_distance', 3)", "in view 2, but"),
        ("raysum.join_scans({scan, 1})", "must be a raysum.Scan"),
        ("scan.save('absent/view 1')", "'absent/view 1' cannot be written"),
        ("raysum.sirt(A, y, 'scratch', 'absent/view 1/shape (2, 3)')", 'scratch is "absent/view 1/shape (2, 3)"'),
        ("scan.save('name', 'force', 'yes')", "only option of save is 'force'"),
        ("raysum.parallel_beam(0:179, 9)", "angles runs from 0 to 179, which looks like degrees"),
        ("raysum.Projector(grid, scan, 'supersampling', [2 0])", "must be a positive integer, or [cols rows]"),
        ("scan.save('.')", "must be the name of a regular file"),
        ("raysum.Scan.load('absent')", "no file 'absent'"),
        ("raysum.Scan.from_json('{')", "text holds no valid scan"),
        ("raysum.Scan.from_json(strrep(scan.to_json(), ': 1,', ': 2,'))", "Its version is 2"),
        ("raysum.Scan.from_json(strrep(scan.to_json(), '\"beam', '\"more\": 1, \"beam'))", "no option 'more'"),
        ("raysum.Scan.from_json(repmat('[', 1, 1e6))", "nested too deeply"),
        ("raysum.Scan.from_json(strrep(scan.to_json(), '\"u', '\"v'))", "'v' is unknown, or given twice"),
        ("raysum.Scan.from_json(strrep(scan.to_json(), '\"u', '\"u '))", "'u ' is unknown"),
        ("raysum.Scan.from_json(strrep(scan.to_json(), '\"u', '\"radius\": [], \"u'))", "holds [] where numbers"),
        ("raysum.Projector(scan, grid)", "a raysum.Grid and a raysum.Scan"),
        ("raysum.Projector(raysum.Grid([3 5]), scan)", "shape [3 5], but scan is 3D with detector [9 6]"),
        ("raysum.Projector(grid, scan, 'device', 'gpu')", "device is 'gpu'"),
        ("raysum.fbp(grid, y)", "projector is a raysum.Grid, but must be a raysum.Projector"),
        ("raysum.fbp(A, y, 'filter', 'ram')", "filter is 'ram', but must be one of 'ramp'"),
        ("raysum.sirt(A, y, 'iterations', 0)", "iterations is 0, but must be a positive integer"),
        ("raysum.sirt(A, y, 'min', ones(2, 5))", "shape [2 5], but must broadcast to that of the volume, [3 5 7]"),
        ("y(2, 3, 4) = NaN; raysum.sirt(A, y)", "at (2, 3, 4), but"),
        ("raysum.sart(A, y, 'subsets', 2, 'order', 3)", "order holds 3, but must be from 1 to 2"),
        ("raysum.cgls(A, y, 'min', 0)", "cannot keep bounds"),
        ("raysum.tv(A, y)", "'weight' is missing"),
        ("raysum.sirt(A, y, 'callback', 1)", "must be a function handle"),
        ("raysum.sirt(A, y, 'callback', @(state) [true true])", "one answer ends the whole batch"),
    ],
)
def test_bad_input_is_named_in_matlab_terms(octave, code, message):
    with pytest.raises(OctaveError, match=f"^raysum:invalidArgument .*{re.escape(message)}"):
        octave(SETUP + code, x=X.T, y=Y.T)


@pytest.mark.parametrize(
    ("code", "identifier"),
    [
        ("raysum.Projector(grid, scan, 'device', 'cuda:99') * zeros(3, 5, 7)", "raysum:deviceUnavailable"),
        ("raysum.Projector(raysum.Grid(2 .^ [16 16 16]), scan)' * y", "raysum:outOfMemory"),
        ("raysum.sirt(A, y, 'callback', @(state) error('mine:own', '100%%'))", "mine:own 100%$"),
    ],
)
def test_other_errors_have_their_identifiers(octave, code, identifier):
    with pytest.raises(OctaveError, match=f"^{identifier}"):
        octave(SETUP + code, y=Y.T)


def test_only_the_language_of_both_is_used(octave):
    files = [*TOOLBOX.rglob("*.m"), *(ROOT / "samples").glob("*.m")]
    assert len(files) > 50
    for file in files:
        code = re.sub(r"(?<![\w)\]}.'])'([^'\n]|'')*'|%.*", "", file.read_text())
        assert not re.search(
            r'[#"!]|\bend(if|for|while|function|switch|_)|\b(printf|puts|until)\b|[)\]]\(',
            code.replace(".(", "").replace("})(", ""),
        ), file
    parse = "old = warning('on', 'Octave:language-extension'); cellfun(@__parse_file__, files); warning(old);"
    printed = octave(parse, files=np.array([str(file) for file in files], object)).printed
    assert str(ROOT) not in printed
    assert str(TOOLBOX) not in printed


@pytest.mark.parametrize(("sample", "limit"), [("reconstruct", 0.13), ("astra_script", 0.08)])
def test_samples_recover_their_phantoms(octave, sample, limit):
    result = octave("source(file);", "errors", file=str(ROOT / "samples" / f"{sample}.m"))
    assert 0 < result.errors.max() < limit


def test_the_examples_in_the_manual_run(octave):
    first, second, third = examples("matlab", "matlab")
    code = re.sub(r"addpath.*|.* = lsqr\(.*", "", f"{first}from_sirt = x;\n{second}{third}")
    result = octave(code, "from_sirt column x volume p y small")
    assert distance(50 * result.p, result.y) < 1e-3
    assert result.small.max() == pytest.approx(1 / 50, rel=0.2)
    for found in [result.from_sirt, result.column.reshape(result.volume.shape, order="F"), result.x]:
        assert distance(found, result.volume) < 0.2
