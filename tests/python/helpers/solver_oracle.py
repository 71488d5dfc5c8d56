"""The iterative methods in float64 on the oracle's matrix, from the formulas in docs/solvers.md. Vectors are flat."""

import functools
import itertools
import math

import numpy as np
from scipy import linalg, sparse

import oracle

matrix = functools.cache(oracle.matrix)


def inverse(sums, least=0):
    return np.divide(1, sums, out=np.zeros_like(sums), where=sums > least)


def gradient(grid):
    """Forward differences per unit length, 0 past the last voxel, one axis after another."""
    parts = []
    for axis, (size, side) in enumerate(zip(grid.shape, grid.voxel_size, strict=True)):
        factors = [sparse.identity(n) for n in grid.shape]
        factors[axis] = sparse.diags([np.append(-np.ones(size - 1), 0), np.ones(size - 1)], [0, 1]) / side
        parts.append(functools.reduce(sparse.kron, factors))
    return sparse.vstack(parts, format="csr")


class Problem:
    """Each method yields the volume and the residual after one iteration after another."""

    def __init__(self, grid, scan, data, start=0, min=-np.inf, max=np.inf, volume_mask=1, data_weights=1):
        def flat(value, shape):
            return np.broadcast_to(value, shape).astype(np.float64).ravel()

        self.grid, self.views, self.a = grid, scan.views, matrix(grid, scan)
        self.start, self.low, self.high, self.mask = (flat(v, grid.shape) for v in (start, min, max, volume_mask))
        self.w = flat(data_weights, scan.shape)
        self.b = np.where(self.w > 0, flat(data, scan.shape), 0)
        self.rows = self.a @ (self.mask > 0)

    def after(self, method, iterations, **options):
        """The volume, and the residuals of all iterations."""
        volumes, residuals = zip(*itertools.islice(getattr(self, method)(**options), iterations), strict=True)
        return volumes[-1].reshape(self.grid.shape), residuals

    def residual(self, x):
        return math.sqrt(self.w @ (self.a @ x - self.b) ** 2)

    def moved(self, x, step):
        return np.where(self.mask > 0, np.clip(x + self.mask * step, self.low, self.high), x)

    def visits(self, x, subsets, step):
        stride = next(s for s in itertools.count(round(0.382 * subsets)) if math.gcd(s, subsets) == 1)
        rays = np.arange(len(self.b)).reshape(self.views, -1)
        while True:
            squares = 0
            for place in range(subsets):
                part = rays[place * stride % subsets :: subsets].ravel()
                a, w, b = self.a[part], self.w[part], self.b[part]
                squares += w @ (a @ x - b) ** 2
                x = self.moved(x, inverse(a.T @ w) * step(x, a, w, b, self.rows[part]))
            yield x, math.sqrt(squares)

    def sart(self, subsets=10, relaxation=1):
        least = 1e-4 * min(self.grid.voxel_size)
        return self.visits(
            self.start, subsets, lambda x, a, w, b, rows: relaxation * (a.T @ (w * inverse(rows, least) * (b - a @ x)))
        )

    def sirt(self, relaxation=1):
        return ((x, self.residual(x)) for x, _ in self.sart(1, relaxation))

    def osem(self, subsets=10, relaxation=1):
        start = self.start
        if not start.any():
            ones = (self.mask > 0) & (self.a.T @ self.w > 0)
            start = ones * (self.w @ self.b) / (self.w @ (self.a @ ones))
        return self.visits(
            start, subsets, lambda x, a, w, b, _: relaxation * x * (a.T @ (w * (b * inverse(a @ x) - 1)))
        )

    def cgls(self):
        x, direction, last = self.start, 0, 1
        while True:
            descent = self.a.T @ (self.w * (self.b - self.a @ x))
            slope = self.mask @ descent**2
            direction, last = self.mask * descent + slope / last * direction, slope
            x = x + slope / (self.w @ (self.a @ direction) ** 2) * direction
            yield x, self.residual(x)

    def tv(self, weight):
        a, w, rows, d = self.a, self.w, self.rows, gradient(self.grid)
        length = (w @ rows**2) / (w @ rows)
        g = math.sqrt((w @ self.b**2) / (w @ rows**2)) / min(self.grid.voxel_size)
        norm = sum(4 / side**2 for side in self.grid.voxel_size)
        stiffness = min(2 * weight * norm / g, 10 * (w @ rows**2) / a.shape[1])
        x, p, q, last = self.start, 0, 0, 0
        for k in itertools.count():
            s = max(3 / (k + 3), 0.005) * length
            p = (rows > 0) * (rows * p + s * w * (a @ x - self.b)) / (rows + s)
            q = q + stiffness / (weight * norm) * (d @ x).reshape(self.grid.ndim, -1)
            q /= np.maximum(np.linalg.norm(q, axis=0), 1)
            z = a.T @ p + weight * (d.T @ q.ravel())
            x, last = self.moved(x, (last - 2 * z) / (s * (a.T @ w) + stiffness)), z
            yield x, self.residual(x)

    def tv_objective(self, weight, volume):
        x = volume.astype(np.float64).ravel()
        lengths = np.linalg.norm((gradient(self.grid) @ x).reshape(self.grid.ndim, -1), axis=0)
        return self.residual(x) ** 2 / 2 + weight * lengths.sum()

    def tv_minimum(self, weight):
        """Without bounds or a mask, and by another method: ADMM with exact linear solves."""
        d = gradient(self.grid)
        normal = self.a.T @ sparse.diags(self.w) @ self.a
        penalty = normal.diagonal().sum() / (d.T @ d).diagonal().sum()
        solve = linalg.inv((normal + penalty * d.T @ d).toarray())
        back, transposed = self.a.T @ (self.w * self.b), d.T.tocsr()
        z = u = np.zeros((self.grid.ndim, len(back)))
        for _ in range(3000):
            x = solve @ (back + penalty * (transposed @ (z - u).ravel()))
            v = (d @ x).reshape(z.shape) + u
            z = v * np.maximum(1 - weight / penalty * inverse(np.linalg.norm(v, axis=0)), 0)
            u = v - z
        return x.reshape(self.grid.shape)
