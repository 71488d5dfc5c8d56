"""ASTRA's MATLAB functions, under Octave: against recorded results, known values and the Python package."""

import contextlib
import json
import re

import numpy as np
import pytest

import raysum as rs
from astra_cases import CASES
from octave_session import Octave, OctaveError
from support import distance, noise, shared

RUN = """
cfg = astra_struct(name); cfg.ProjectionDataId = data('create', '-sino', pg, y);
cfg.ReconstructionDataId = data('create', '-vol', vg, start);
%s
id = astra_mex_algorithm('create', cfg);
for count = iterations, astra_mex_algorithm('iterate', id, count); end
result = data('get', cfg.ReconstructionDataId);
"""
FLAT = """
vg = astra_create_vol_geom(6, 8, -3, 5, -2, 4); pg = astra_create_proj_geom('parallel', 0.9, 13, (0:9) * pi / 10);
data = @astra_mex_data2d; start = 0; warning('off', 'raysum:astra:projectorModel');
linear = astra_create_projector('linear', pg, vg);
"""
SOLID = """
vg = astra_create_vol_geom(4, 5, 3); data = @astra_mex_data3d; start = 0;
pg = astra_create_proj_geom('cone', 1.2, 1.4, 6, 9, (0:15) * 0.25, 30, 10);
"""
A = rs.Projector(rs.Grid((6, 8), center=(1, 1)), rs.parallel_beam(np.arange(10) * np.pi / 10, 13, 0.9))
X = abs(noise((6, 8), 1))
Y = A(X)
B = rs.Projector(
    rs.Grid((3, 4, 5)),
    rs.cone_beam(np.arange(16) / 4, (6, 9), (1.4, 1.2), source_distance=30, detector_distance=10),
    model="joseph",
)
VOLUME = abs(noise((3, 4, 5), 2))
PANEL = B(VOLUME)


@pytest.mark.parametrize("case", CASES)
def test_recorded_results(octave, case):
    with np.load(shared("astra", "recorded.npz")) as file:
        entry = json.loads(str(file["index"]))[case]
        arrays = {name.partition("/")[2]: file[name] for name in file if name.startswith(f"{case}/")}
    solid = arrays["volume"].ndim == 3
    arrays = {name: array.T if solid else array for name, array in arrays.items()}
    given = {"vg": entry["vol_geom"], "pg": entry["proj_geom"], "y": arrays.pop("fp"), "x": arrays.pop("volume")}
    fp = octave(f"[~, fp] = astra_create_sino{'3d' * solid}_cuda(x, pg, vg);", "fp", **given).fp
    # With non-cubic voxels, ASTRA's ray length is wrong in views along y.
    assert distance(fp, given["y"]) < (0.01 if case == "parallel3d_vec_window" else 0.005)
    arrays[f"BP{'3D' * solid}_CUDAx1"] = arrays.pop("bp")
    for key, recorded in arrays.items():
        name, iterations = key.split("x")
        code = f"data = @astra_mex_data{2 + solid}d;" + RUN % ""
        result = octave(code, "result", name=name, iterations=int(iterations), start=0, **given).result
        assert distance(result, recorded) < (0.005 if iterations == "1" else 0.02), key


def test_layouts_and_scaling_by_known_values(octave):
    """One voxel at the first row and the last column, seen along y and then along x."""
    result = octave(
        """
        image = zeros(2, 4); image(1, 4) = 1; angles = [0 pi / 2];
        [~, flat] = astra_create_sino_gpu(image, astra_create_proj_geom('parallel', 2, 4, angles), ...
                                          astra_create_vol_geom(2, 4, -4, 4, -2, 2), 0);
        volume = zeros(4, 2, 3); volume(4, 1, 3) = 1;
        [~, solid] = astra_create_sino3d_cuda(volume, astra_create_proj_geom('parallel3d', 1, 1, 3, 4, angles), ...
                                              astra_create_vol_geom([2 4 3]));
        """,
        "flat solid",
    )
    np.testing.assert_allclose(result.flat, [[0, 0, 0, 2], [0, 0, 2, 0]], atol=1e-3)
    expected = np.zeros((4, 2, 3))
    expected[3, 0, 2] = expected[1, 1, 2] = 1
    np.testing.assert_allclose(result.solid, expected, atol=1e-3)


def test_geometries(octave):
    octave(
        SOLID
        + """
        assert(isequal(astra_geom_size(vg), [5 4 3]) && isequal(astra_geom_size(pg), [9 16 6]));
        assert(astra_geom_size(astra_create_vol_geom(7), 2) == 7 && vg.option.WindowMaxX == 2.5);
        moved = astra_geom_postalignment(pg, [2 -1]);
        assert(strcmp(moved.type, 'cone_vec') && moved.DetectorRowCount == 6 && moved.DetectorColCount == 9);
        assert(moved.Vectors(1, :), [0 -30 0, 2.4 10 -1.4, 1.2 0 0, 0 0 1.4], 1e-12);
        fan = astra_geom_postalignment(astra_create_proj_geom('fanflat', 2, 5, pi / 2, 30, 10), 1);
        assert(fan.Vectors, [30 0, -10 2, 0 2], 1e-12);
        flat = astra_geom_2vec(astra_create_proj_geom('parallel', 2, 5, 0, 'surplus'));
        assert(flat.Vectors, [0 -1, 0 0, 2 0], 1e-12);
        """
    )


def test_objects(octave):
    printed = octave(
        SOLID
        + """
        astra_clear(); id = data('create', '-vol', vg, 2); other = data('create', '-proj3d', pg);
        clear -functions
        assert(data('get', id), 2 * ones(5, 4, 3)); assert(data('get_single', other), zeros(9, 16, 6, 'single'));
        data('store', id, true(5, 4, 3)); assert(data('get', id), ones(5, 4, 3));
        [a, b, c] = data('dimensions', other); assert([a b c], [9 16 6]);
        data('change_geometry', id, astra_create_vol_geom(4, 5, 3, 0, 1, 0, 2, 0, 3));
        back = data('get_geometry', id); assert(back.options.WindowMaxZ == 3);
        astra_mex_data2d('delete', id); astra_mex_data2d('clear'); data('delete', other, 1e6); data('info');
        assert(astra_mex('use_cuda') && astra_mex('has_feature', 'cuda') && ~astra_mex('has_feature', 'mpi'));
        """
    ).printed
    assert re.fullmatch(r"id  object\n\d+ +data3d -vol \[5 4 3\]\n", printed.lstrip())


SMOOTH = {"interpolate": True}
RAMP = np.array([-1 / (np.pi * n) ** 2 if n % 2 else (n == 0) / 4 for n in np.fft.fftfreq(32, 1 / 32)])
HOLES, RAYS = X > 0.3, noise(Y.shape, 3) > -1
MASKS = "cfg.option.ReconstructionMaskId = data('create', '-vol', vg, 5 * holes);"
BOTH = MASKS + "cfg.option.SinogramMaskId = data('create', '-sino', pg, rays);"
CUSTOM = """cfg.FilterType = '%s'; taps = %s;
    holder = astra_create_proj_geom('parallel', 1, size(taps, 2), 1:size(taps, 1));
    cfg.FilterSinogramId = data('create', '-sino', holder, taps);
    """


def fbp(**options):
    return rs.fbp(A, Y, padding=0, weighting="uniform", **options)


@pytest.mark.parametrize(
    ("name", "iterations", "code", "expected"),
    [
        ("BP", 0, BOTH, lambda: A.T(Y * RAYS) * HOLES),
        ("BP_CUDA", 0, "", lambda: A.back_project(Y, **SMOOTH)),
        (
            "BP_CUDA",
            1,
            "cfg.options.PixelSuperSampling = 2;",
            lambda: rs.Projector(A.grid, A.scan, voxel_supersampling=2).back_project(Y, **SMOOTH),
        ),
        ("FBP", 0, "", fbp),
        ("FBP_CUDA", 0, "cfg.FilterType = 'Hann'; cfg.option.FilterD = .7;", lambda: fbp(filter="hann", cutoff=0.7)),
        ("FBP_CUDA", 0, "cfg.FilterType = 'none';", lambda: A.back_project(Y, **SMOOTH) * np.pi / 20),
        ("FBP_CUDA", 0, CUSTOM % ("projection", "spectrum"), fbp),
        ("FBP_CUDA", 0, CUSTOM % ("sinogram", "repmat(spectrum, 10, 1)"), fbp),
        ("FBP_CUDA", 0, CUSTOM % ("rprojection", "[2 4 8]"), lambda: fbp(kernel=[1, 2, 4])),
        ("FBP_CUDA", 0, CUSTOM % ("rsinogram", "2 * (1:10)'"), lambda: fbp(kernel=np.arange(1, 11)[:, None])),
        ("SIRT", [2, 0, 3], BOTH, lambda: rs.sirt(A, Y, iterations=5, volume_mask=HOLES, data_weights=RAYS)),
        (
            "SIRT_CUDA",
            4,
            "cfg.option.MinConstraint = .5; cfg.options.Relaxation = 1.5; cfg.option.UseMaxConstraint = 'yes';"
            "cfg.option.MaxConstraintValue = 1; cfg.option.MaxMaskId = data('create', '-vol', vg, .6 + holes);",
            lambda: rs.sirt(A, Y, iterations=4, min=0.5, max=np.minimum(0.6 + HOLES, 1), relaxation=1.5, **SMOOTH),
        ),
        (
            "SIRT_CUDA",
            2,
            "cfg.MaxConstraint = .7; cfg.option.SinogramMaskId = []; cfg.ProjectorId = [];",
            lambda: rs.sirt(A, Y, iterations=2, max=0.7, **SMOOTH),
        ),
        ("CGLS", [2, 3], MASKS, lambda: rs.cgls(A, Y, iterations=5, volume_mask=HOLES)),
        (
            "CGLS_CUDA",
            [2, 3],
            "",
            lambda: rs.cgls(A, Y, iterations=3, start=rs.cgls(A, Y, iterations=2, **SMOOTH), **SMOOTH),
        ),
        ("SART", [7, 6], "", lambda: rs.sart(A, Y, iterations=1, subsets=10, order=np.arange(13) % 10)),
        (
            "SART_CUDA",
            [1, 2],
            "cfg.option.ProjectionOrder = 'custom'; cfg.option.ProjectionOrderList = [4 0];",
            lambda: rs.sart(A, Y, iterations=1, subsets=10, order=[4, 0, 4], **SMOOTH),
        ),
        (
            "EM_CUDA",
            3,
            "data('store', cfg.ReconstructionDataId, 1); cfg.option.MaxConstraint = 1.1;",
            lambda: rs.osem(A, Y, iterations=3, subsets=1, start=1, max=1.1, **SMOOTH),
        ),
    ],
)
def test_2d_algorithms(octave, name, iterations, code, expected):
    given = {"y": Y, "holes": HOLES[::-1], "rays": RAYS, "spectrum": 2 * np.fft.rfft(RAMP).real}
    code = FLAT + RUN % f"cfg.ProjectorId = linear; {code}"
    result = octave(code, "result", name=name, iterations=iterations, **given).result
    assert distance(result[::-1], expected()) < 1e-3


@pytest.mark.filterwarnings("ignore::raysum.ReconstructionWarning")
@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("BP3D_CUDA", "", lambda: B.back_project(PANEL, **SMOOTH)),
        ("BP3D_CUDA", "cfg.option.SIRTWeighting = true;", lambda: rs.sirt(B, PANEL, iterations=1, **SMOOTH)),
        ("FDK_CUDA", "", lambda: rs.fbp(B, PANEL, padding=0, weighting="uniform")),
        ("FDK_CUDA", "cfg.option.ShortScan = 'on';", lambda: rs.fbp(B, PANEL, padding=0)),
        ("SIRT3D_CUDA", "cfg.option.MaxConstraint = .7;", lambda: rs.sirt(B, PANEL, iterations=3, max=0.7, **SMOOTH)),
        (
            "CGLS3D_CUDA",
            "cfg.ProjectionDataId = data('link', '-sino', pg, y);",
            lambda: rs.cgls(B, PANEL, iterations=3, **SMOOTH),
        ),
    ],
)
def test_3d_algorithms(octave, name, code, expected):
    result = octave(SOLID + RUN % code, "result", name=name, iterations=3, y=PANEL.transpose(2, 0, 1)).result
    assert distance(result.T, expected()) < 1e-3


def test_sart_on_the_gpu_takes_every_view_in_a_random_order(octave):
    two = rs.Projector(A.grid, A.scan[[0, 5]])
    both = [rs.sart(two, two(X), iterations=1, subsets=2, order=order, **SMOOTH) for order in ([0, 1], [1, 0])]
    found = set()
    for seed in range(8):
        code = f"rand('state', {seed}); {FLAT} pg.ProjectionAngles = [0 pi / 2]; {RUN % ''}"
        result = octave(code, "result", name="SART_CUDA", iterations=[1, 1], y=two(X)).result
        found.add(tuple(distance(result[::-1], each) < 1e-3 for each in both))
    assert found == {(True, False), (False, True)}


def test_conveniences_the_matrix_and_the_residual(octave):
    result = octave(
        FLAT
        + RUN % ""
        + """
        residual = astra_mex_algorithm('get_res_norm', id);
        [sino_id, sino] = astra_create_sino(x, linear); [~, back] = astra_create_backprojection(sino_id, linear);
        smooth = astra_create_backprojection_cuda(sino, pg, vg);
        fine = astra_create_projector('cuda', pg, vg, struct('DetectorSuperSampling', 3));
        [~, averaged] = astra_create_sino(x, fine);
        assert(astra_mex_projector('is_cuda', fine) && ~astra_mex_projector('is_cuda', linear));
        assert(isequal(astra_mex_projector('projection_geometry', linear), pg));
        matrix = astra_mex_matrix('get', astra_mex_projector('matrix', linear));
        """
        + SOLID
        + """
        id = astra_create_projector('cuda3d', pg, vg); panel = astra_mex_direct('FP3D', id, volume);
        [~, solid] = astra_create_backprojection3d_cuda(panel, pg, vg);
        assert(astra_mex_direct('BP3D', id, double(panel)), solid);
        """,
        "result residual sino back smooth averaged matrix panel solid",
        **{"name": "SIRT_CUDA", "iterations": 2, "y": Y, "x": X[::-1], "volume": VOLUME.T},
    )
    assert result.residual.item() == pytest.approx(np.linalg.norm(A(result.result[::-1]) - Y), rel=1e-3)
    assert (result.sino.dtype, result.panel.dtype) == (np.float64, np.float32)
    for found, expected in [
        (result.sino, Y),
        (result.back[::-1], A.T(Y)),
        (result.smooth[::-1], A.back_project(Y, **SMOOTH)),
        (result.averaged, rs.Projector(A.grid, A.scan, supersampling=3)(X)),
        (result.matrix @ X[::-1].ravel(), Y.ravel()),
        (result.panel.transpose(1, 2, 0), PANEL),
        (result.solid.T, B.back_project(PANEL, **SMOOTH)),
    ]:
        assert distance(found, expected) < 1e-3


def test_the_weights_of_slanted_detectors_and_of_single_slices(octave):
    octave(
        """
        slanted = astra_create_proj_geom('parallel_vec', 20, [0 1, 0 0, 0.5 2]);
        assert(astra_create_backprojection_cuda(ones(1, 20), slanted, astra_create_vol_geom(2)), 2 * ones(2), 1e-3);
        cfg = astra_struct('cuda3d'); cfg.ProjectionKernel = '2d_weighting';
        cfg.ProjectionGeometry = astra_create_proj_geom('cone', 0.5, 7, 1, 40, [0 1], 30, 60);
        cfg.VolumeGeometry = astra_create_vol_geom(3, 3, 1);
        back = astra_mex_direct('BP3D', astra_mex_projector3d('create', cfg), ones(40, 2));
        assert(back(2, 2), 2 * 3 / 0.5, 1e-2);
        """
    )


def test_the_cpu_projector_types_warn_once(octave, tmp_path):
    fresh = Octave(tmp_path)
    try:
        code = FLAT.replace("'off'", "'on'") + "for type = {'strip', 'line'}, clear -functions; "
        code += "astra_create_projector(type{1}, pg, vg); end"
        assert re.findall(r"the '(\w+)' projector.*Joseph", fresh(code).printed) == ["strip"]
    finally:
        fresh.close()


@pytest.mark.parametrize(
    ("name", "code", "owner", "option"),
    [
        ("CGLS_CUDA", "cfg.option.MinConstraint = 0;", "CGLS_CUDA", "MinConstraint"),
        ("SIRT_CUDA", "cfg.Typo = 0;", "SIRT_CUDA", "Typo"),
        ("FBP_CUDA", "cfg.FilterParameter = 2;", "FBP_CUDA", "FilterParameter"),
        ("FBP_CUDA", "cfg.FilterSinogramId = cfg.ProjectionDataId;", "FBP_CUDA", "FilterSinogramId"),
        ("FBP_CUDA", "cfg.FilterType = 'none'; cfg.FilterD = 0.5;", "FBP_CUDA", "FilterD"),
        ("BP_CUDA", "astra_create_projector('linear', pg, vg, struct('GPUindex', 0));", "linear", "GPUindex"),
        (
            "BP_CUDA",
            "astra_create_projector('cuda', pg, vg, struct('ProjectionKernel', '2d_weighting'));",
            "cuda",
            "ProjectionKernel",
        ),
    ],
)
def test_an_option_without_effect_warns(octave, name, code, owner, option):
    printed = octave(FLAT + RUN % code, name=name, iterations=1, y=Y).printed
    assert re.findall(r"(\w+) ignores the option (.*)\.", printed) == [(owner, option)]


COUNTING_CGLS = """function [volume, state] = resume_cgls(state, varargin)
global done
done = done + varargin{find(strcmp(varargin, 'iterations'), 1, 'last') + 1};
[volume, state] = raysum.internal.call('resume_cgls', state, varargin{:});
end
"""


@pytest.mark.parametrize("runs", [[1] * 16, [2, 4, 1, 2, 1, 3, 5]])
def test_short_runs_of_cgls_give_the_same_bits_for_the_same_work(octave, tmp_path, runs):
    code = FLAT + RUN % "cfg.ProjectorId = linear;"
    whole = octave(code, "result", name="CGLS", iterations=sum(runs), y=Y)
    np.testing.assert_array_equal(octave(code, "result", name="CGLS", iterations=runs, y=Y).result, whole.result)

    (package := tmp_path / "+raysum" / "+internal").mkdir(parents=True)
    (package / "resume_cgls.m").write_text(COUNTING_CGLS)  # The working folder comes first on the path.
    with contextlib.closing(Octave(tmp_path)) as counting:
        found = counting("global done; done = 0;" + code, "result done", name="CGLS", iterations=runs, y=Y)
    np.testing.assert_array_equal(found.result, whole.result)
    assert found.done.item() == sum(runs)
    assert not octave(code, "result", name="CGLS", iterations=runs, y=0).result.any()


@pytest.mark.parametrize("changed", ["ReconstructionDataId", "ProjectionDataId"])
def test_cgls_starts_afresh_once_its_data_has_changed(octave, changed):
    again = f"""data('store', cfg.{changed}, 2 * data('get', cfg.{changed}));
    start = data('get', cfg.ReconstructionDataId); y = data('get', cfg.ProjectionDataId);
    astra_mex_algorithm('iterate', id, 2); result = data('get', cfg.ReconstructionDataId);"""
    run = RUN % "cfg.ProjectorId = linear;"
    found = octave(FLAT + run + again + "resumed = result;" + run, "resumed result", name="CGLS", iterations=2, y=Y)
    np.testing.assert_array_equal(found.resumed, found.result)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (FLAT + RUN % "cfg.type = 'ART';", "unsupported .*the algorithm 'ART'"),
        (FLAT + RUN % "cfg.type = 'SIRT';", "invalidArgument The field ProjectorId is missing"),
        (FLAT + RUN % "cfg.type = 'FBP_CUDA'; cfg.FilterType = 'kaiser';", "unsupported .*the filter 'kaiser'"),
        (SOLID + "y = 0;" + RUN % "cfg.type = 'CGLS3D_CUDA'; cfg.option.MinConstraint = 0;", "unsupported .*MinCon"),
        (FLAT + RUN % "cfg.option.SinogramMaskId = cfg.ReconstructionDataId;", r"invalidArgument .*\[6 8\].*\[10 13\]"),
        (FLAT + RUN % "data('delete', cfg.ProjectionDataId);", "invalidArgument There is no data2d object"),
        (FLAT + RUN % "cfg.ProjectionDataId = cfg.ReconstructionDataId;", "invalidArgument .*'-vol' data as its proj"),
        (FLAT + RUN % "cfg.option.GPUindex = 'x';", "invalidArgument GPUindex is 'x', but must be one real number"),
        (FLAT + RUN % "cfg.option.MaxConstraint = ones(8, 6);", r"invalidArgument MaxConstraint is of size \[8 6\]"),
        (FLAT + RUN % "cfg.option.UseMaxConstraint = 2;", "invalidArgument UseMaxConstraint is 2"),
        (FLAT + RUN % "cfg.option.Relaxation = 2;", "invalidArgument Relaxation is 2"),
        (
            FLAT + RUN % ("cfg.type = 'FBP_CUDA';" + CUSTOM % ("rprojection", "ones(10, 3)")),
            "invalidArgument The filter has 10 rows",
        ),
        (SOLID + "y = 0; pg.type = 'parallel3d';" + RUN % "cfg.type = 'FDK_CUDA';", "invalidArgument .*needs a cone"),
        (FLAT + "astra_create_sino3d_cuda(ones(6, 8), pg, vg)", "invalidArgument The geometry is 2D, but must be 3D"),
        (FLAT + "astra_geom_size(vg, 3)", "invalidArgument dim must be .* from 1 to 2"),
        (FLAT + "astra_create_projector('blob', pg, vg)", "unsupported .*the projector 'blob'"),
        (FLAT + "astra_create_projector('line_fanflat', pg, vg)", "invalidArgument .*'line_fanflat' projector for"),
        (FLAT + "astra_mex_projector('weights_single_ray', linear)", "unsupported .*'weights_single_ray'"),
        (FLAT + "data('create', '-vol', vg, ones(8, 6))", r"invalidArgument .*size \[8 6\].*needs \[6 8\]"),
        (FLAT + "data('create', '-vol', vg, 1i)", "invalidArgument .*must be real"),
        (FLAT + "astra_mex_data3d('create', '-vol', vg)", "invalidArgument The geometry is 2D"),
        ("astra_create_proj_geom('sparse_matrix')", "unsupported .*'sparse_matrix'"),
        ("astra_create_proj_geom('parallel', 1)", "invalidArgument .*DetectorCount"),
        (SOLID + "data('link', '-vol', vg, ones(5, 4, 3))", "invalidArgument .*must be single"),
        (SOLID + "data('store', data('link', '-vol', vg, ones(5, 4, 3, 'single')), 0)", "unsupported .*linked array"),
        (
            SOLID
            + "y = 0;"
            + RUN
            % "cfg.type = 'FDK_CUDA'; cfg.ReconstructionDataId = data('link', '-vol', vg, ones(5, 4, 3, 'single'));",
            "unsupported .*linked array",
        ),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_errors_name_their_cause(octave, code, message):
    with pytest.raises(OctaveError, match=f"^raysum:astra:{message}"):
        octave(code, name="SIRT_CUDA", iterations=1, y=Y)
