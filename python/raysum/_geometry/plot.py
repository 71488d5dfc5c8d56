"""A picture of a grid and a scan."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .._arrays import Reals
from .._errors import ArgumentError
from .grid import Grid
from .pixels import Pixels, unit
from .scan import Scan

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SOURCE, _DETECTOR, _VOLUME, _U, _V = "#d9730d", "#1f6fb4", "#333333", "#c81e3c", "#1e8c46"
_PANELS = {"xyz": "", "xy": "From above", "xz": "From the front"}


def plot(grid: Grid, scan: Scan, *, views: slice | ArrayLike | None = None, axes: "Axes | None" = None) -> "Figure":
    """Draws the volume, the path of the source, and the detector and outer rays of a few views. Needs matplotlib.

    The first of the views is drawn in full, with pixel (0, 0), u and v marked. A parallel beam has no source and its
    detector no distance, so both are drawn just outside the volume.

    Args:
        grid: The volume.
        scan: The rays.
        views: An index, a slice, indices or a mask, as in ``scan[views]``. By default view 0 and two later ones.
        axes: Where to draw; flat axes show a 3D scan from above, and ``axes.legend()`` adds the key. By default a new
            pyplot figure, which shows a 3D scan in perspective, from above and from the front.

    Returns:
        The figure.
    """
    _arguments.instance("grid", grid, Grid)
    _arguments.instance("scan", scan, Scan)
    if grid.ndim != scan.ndim:
        raise ArgumentError("grid", f"is {grid.ndim}D, but scan is {scan.ndim}D. Both must be 2D or both 3D.")
    scene = _Scene(grid, scan, _chosen_views(views, scan.views))
    try:
        import matplotlib.axes
    except ImportError as error:
        raise ImportError("raysum.plot needs matplotlib. Install it with: pip install matplotlib") from error
    if axes is None:
        return _new_figure(scene)
    if not isinstance(axes, matplotlib.axes.Axes):
        raise _arguments.wrong_type("axes", axes, "one matplotlib Axes")
    if axes.name == "3d" and scan.ndim == 2:
        raise ArgumentError("axes", "is 3D, but a 2D scan needs flat axes.")
    panel = _Panel(axes, "xyz" if axes.name == "3d" else "xy")
    scene.draw(panel)
    figure: Figure = panel.axes.figure.figure  # Of a subfigure too, this is the whole figure.
    return figure


def _chosen_views(views: slice | ArrayLike | None, count: int) -> list[int]:
    if views is None:
        views = [0, count // 3, 2 * count // 3]
    indices = _arguments.views(list(views) if isinstance(views, tuple) else views, count)
    if not indices:
        raise ArgumentError("views", "selects nothing, but a plot needs at least one view.")
    return list(dict.fromkeys(indices))


def _new_figure(scene: "_Scene") -> "Figure":
    from matplotlib import pyplot

    panels = _PANELS if scene.grid.ndim == 3 else {"xy": ""}
    figure = pyplot.figure(figsize=(15, 6) if len(panels) > 1 else (7, 7))
    # Axes of equal scale shrink after the layout is worked out, which would push their titles off the figure.
    figure.set_layout_engine("constrained", h_pad=0.15)
    for index, (shown, title) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), index, title=title, projection="3d" if shown == "xyz" else None)
        scene.draw(_Panel(axes, shown))
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2 * len(panels) + 1, frameon=False)
    return figure


class _Panel:
    """Draws points of the world, one per row, on axes that show some of their coordinates."""

    def __init__(self, axes: "Axes", shown: str) -> None:
        self.axes: Any = axes  # They may be flat or 3D, and the stubs know only the first.
        self.columns = ["xyz".index(name) for name in shown]
        self.drawn: list[Reals] = []
        self.axes.set(**{f"{name}label": label for name, label in zip("xyz", shown, strict=False)})

    def line(self, points: ArrayLike, color: str, **style: object) -> None:
        self.drawn.append(np.atleast_2d(points)[:, self.columns].astype(np.float64))
        self.axes.plot(*self.drawn[-1].T, color=color, **style)

    def text(self, point: Reals, text: str, color: str, **style: object) -> None:
        self.drawn.append(point[None, self.columns])
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.5}
        self.axes.text(
            *point[self.columns], text, color=color, ha="center", va="center", bbox=backing, zorder=5, **style
        )

    def arrow(self, tail: Reals, step: Reals, color: str, name: str = "") -> None:
        """Draws an arrow from `tail` to `tail + step`, unless it points at the viewer."""
        length = np.linalg.norm(step)
        if np.linalg.norm(step[self.columns]) <= 0.2 * length:
            return
        aside = np.zeros_like(step)
        if len(self.columns) == 2:
            aside[self.columns] = step[self.columns][::-1] * [-1, 1]
        else:
            aside = length * unit(np.cross(step, self._towards_viewer() + 1e-6))
        tip = tail + step
        head = [tip - 0.3 * step + 0.15 * aside, tip, tip - 0.3 * step - 0.15 * aside]
        for points in ([tail, tip], head):
            self.line(points, color, linewidth=2, zorder=4)
        if name:
            self.text(tip + 0.25 * step + 0.25 * aside, name, color, weight="bold", size="large")

    def _towards_viewer(self) -> Reals:
        up, around = np.radians([self.axes.elev, self.axes.azim])
        return np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])

    def fit(self) -> None:
        """Shows all that was drawn, with the same scale on every axis."""
        points = np.concatenate(self.drawn)
        low, high = points.min(axis=0), points.max(axis=0)
        sides = np.maximum(high - low, 0.4 * max(high - low)) * 1.08
        for name, middle, side in zip("xyz", (low + high) / 2, sides, strict=False):
            self.axes.set(**{f"{name}lim": (middle - side / 2, middle + side / 2)})
        if len(self.columns) == 3:
            self.axes.set_box_aspect(sides)
            self.axes.locator_params(nbins=4)
        else:
            self.axes.set_aspect("equal")


class _Scene:
    """What is drawn, in world coordinates."""

    def __init__(self, grid: Grid, scan: Scan, views: list[int]) -> None:
        self.grid, self.views, self.pixels = grid, views, Pixels(scan)
        self.rows, self.cols = (1, *scan.detector)[-2:]
        self.sides = np.multiply(grid.shape, grid.voxel_size)[::-1]
        self.ray = None if (ray := scan.ray) is None else unit(ray)
        if (source := scan.source) is not None:
            self.path = source
        elif self.ray is not None:  # Sliding a detector along parallel rays changes no measurement.
            width = np.linalg.norm([self.cols * self.pixels.u[0], self.rows * self.pixels.v[0]])
            clearance = 0.9 * max(np.linalg.norm(self.sides), width)
            depth = np.sum((self.pixels.center - grid.center) * self.ray, axis=1, keepdims=True)
            self.pixels.center = self.pixels.center + (clearance - depth) * self.ray
            self.path = self.pixels.center - 2.25 * clearance * self.ray
        extent = np.ptp(np.vstack([self.path, self.pixels.center, *self._outline(views[0]), *self._corners()]), axis=0)
        self.arrow_length = 0.11 * extent.max()

    def draw(self, panel: _Panel) -> None:
        self._draw_volume(panel)
        self._draw_path(panel)
        for view in self.views:
            self._draw_view(panel, view)
        self._draw_first_pixel(panel)
        panel.fit()

    def _corners(self) -> Reals:
        signs = np.array(list(itertools.product((-0.5, 0.5), repeat=self.grid.ndim)))
        return np.asarray(self.grid.center + signs * self.sides)

    def _points(self, view: int, rows: ArrayLike, cols: ArrayLike) -> Reals:
        return np.moveaxis(self.pixels.at(slice(view, view + 1), rows, cols)[:, 0], 0, -1)

    def _outline(self, view: int) -> Reals:
        """The detector's edge before the first row, and after the last."""
        return self._points(view, [-self.rows / 2, self.rows / 2], np.linspace(-self.cols / 2, self.cols / 2, 33))

    def _draw_volume(self, panel: _Panel) -> None:
        corners = self._corners()
        for a, b in itertools.combinations(range(len(corners)), 2):
            if (a ^ b).bit_count() == 1:  # The corners of an edge differ in one coordinate.
                panel.line(corners[[a, b]], _VOLUME, linewidth=1.2, label="volume" if b == 1 else None)
        first = corners[0] + np.array(self.grid.voxel_size[::-1]) / 2
        panel.line(first, _VOLUME, marker="s", markersize=5, linestyle="", label=f"voxel {(0,) * self.grid.ndim}")

    def _draw_path(self, panel: _Panel) -> None:
        label = "path of the source" if self.ray is None else "where the rays come from"
        panel.line(self.path, _SOURCE, linewidth=0.8, marker="." if len(self.path) <= 90 else "", ms=3, label=label)
        # The arrow points to the first of the following views that has moved by half its length.
        steps = self.path[self.views[0] :] - self.path[self.views[0]]
        lengths = np.linalg.norm(steps, axis=1)
        if lengths.max() > 1e-6 * self.arrow_length:
            step = steps[np.argmax(lengths >= min(lengths.max(), self.arrow_length / 2))]
            panel.arrow(self.path[self.views[0]], self.arrow_length * unit(step), _SOURCE)

    def _draw_view(self, panel: _Panel, view: int) -> None:
        first = view == self.views[0]
        alpha = 1 if first else 0.3
        low, high = self._outline(view)
        label = f"detector, view {view}" if first else None
        panel.line([*low, *high[::-1], low[0]], _DETECTOR, linewidth=2 if first else 1.2, alpha=alpha, label=label)
        source, center = self.path[view], self.pixels.center[view]
        if first:
            for corner in (low[0], low[-1], high[0], high[-1]):
                start = source if self.ray is None else source + (corner - center)
                panel.line([start, corner], _SOURCE, linewidth=0.6, alpha=0.6)
        panel.line([source, center], _SOURCE, linewidth=0.8, linestyle="--", alpha=alpha)
        panel.line(source, _SOURCE, marker="o", markersize=8 if first else 5, alpha=alpha)
        if first and self.ray is not None:
            step = self.arrow_length * self.ray[view]
            panel.arrow(source + step / 2, step, _VOLUME, "ray")
        # The label lies outside the path, and below it where the source is seen head-on.
        beside = 0.6 * unit(source - center) - np.array([0, 0, 0.4])[: self.grid.ndim]
        weight = "bold" if first else "normal"
        panel.text(source + self.arrow_length * beside, f"view {view}", _SOURCE, weight=weight, size="small")

    def _draw_first_pixel(self, panel: _Panel) -> None:
        row, col = (1 - self.rows) / 2, (1 - self.cols) / 2
        (pixel, right), (above, _) = self._points(self.views[0], [row, row + 1], [col, col + 1])
        name = "pixel (0, 0)" if self.grid.ndim == 3 else "pixel 0"
        panel.line(pixel, _DETECTOR, marker="s", markersize=7, linestyle="", zorder=5, label=name)
        panel.arrow(pixel, self.arrow_length * unit(right - pixel), _U, "u")
        if self.grid.ndim == 3:
            panel.arrow(pixel, self.arrow_length * unit(above - pixel), _V, "v")
