"""The three maps that the network learns to draw, from the true objects."""

import numba
import numpy as np
from scipy import ndimage as ndi

from skregion.datasets._fields import outlines


def true_maps(labels):
    """(inside, core, outline, each pixel's weight in the loss)."""
    edges = outlines(labels)
    # Most of what decides a count lies near outlines, and a scene with few of them should still be learnt from.
    emphasis = np.clip((0.1 / (edges.mean() + 1e-3)) ** 0.3, 0.8, 2)
    weights = emphasis * (0.6 + 2 * ndi.gaussian_filter(np.float32(edges), 2.5))
    return np.stack([labels > 0, core(labels, edges), edges, weights]).astype(np.float16)


def core(labels, edges):
    """1 along the middle of each object, however long, bent or thin it is, and 0 on its outline.

    Let u solve Poisson's equation, laplacian(u) = -1, with u = 0 on the outlines. Across a strip of any half-width w,
    2u / (2u + |grad u|^2) is 1 - (x / w)^2. Its square is returned, which widens the valley between two objects.
    """
    padded = np.pad(labels.astype(np.int32), 1, constant_values=-1)
    radius = max(2, ndi.distance_transform_cdt(~edges & (labels > 0)).max(initial=0) + 2)
    strides = np.array(padded.strides) // padded.itemsize
    out = _poisson(padded.ravel(), strides, int(min(4 * radius + 8, 200)), 2 / (1 + np.sin(np.pi / 2 / radius)))
    return out.reshape(padded.shape)[(slice(1, -1),) * labels.ndim]


@numba.njit(cache=True, fastmath=True)
def _poisson(labels, strides, sweeps, relaxation):
    """Successive over-relaxation. u is mirrored in the frame, and with a change of sign in an outline."""
    u, out, pixels = np.zeros(len(labels)), np.zeros(len(labels), np.float32), np.flatnonzero(labels > 0)
    for _ in range(sweeps):
        for p in pixels:
            total, weight = 1.0, 1e-3
            for stride in strides:
                for q in (p - stride, p + stride):
                    if labels[q] == labels[p]:
                        total, weight = total + u[q], weight + 1
                    elif labels[q] >= 0:
                        weight += 2
            u[p] += relaxation * (total / weight - u[p])
    for p in pixels:
        steepness, height = 0.0, max(u[p], 1e-6)
        for stride in strides:
            a, b = p - stride, p + stride
            before = u[a] if labels[a] == labels[p] else height if labels[a] < 0 else -height
            after = u[b] if labels[b] == labels[p] else height if labels[b] < 0 else -height
            steepness += (after - before) ** 2 / 4
        out[p] = (2 * height / (2 * height + steepness)) ** 2
    return out
