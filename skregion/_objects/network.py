"""A small U-Net in NumPy, for any number of axes. ``training/objects.py`` fits its weights to simulated scenes.

It gives each pixel three log-odds: that it lies *inside* an object, that it lies in the object's *core* (the ridge
along its middle), and that it lies on an *outline*. Activations hold their channels last, so that a convolution is one
matrix product.
"""

import functools
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .._core.arrays import Singles
from .inputs import input_names

#: The numbers in one block of unfolded windows. A block should fit in the processor's second cache.
_BLOCK = 2**17
#: Winograd's matrices for the points 0, 1, -1, 2, -2 and infinity: they evaluate the kernel and the rows of the input
#: as polynomials at those points, and interpolate the products.
_POINTS = np.array([0.0, 1, -1, 2, -2])
_KERNELS = np.vstack([np.vander(_POINTS, 3, True), [0, 0, 1]]).astype(np.float32)
_OUTPUTS = np.vstack([np.vander(_POINTS, 4, True), [0, 0, 0, 1]]).T.astype(np.float32, order="C")
_INPUTS = np.linalg.inv(np.vstack([np.vander(_POINTS, 6, True), np.eye(6)[5]])).T.astype(np.float32, order="C")


class Network:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.weights = {name: np.ascontiguousarray(arrays[name], np.float32) for name in arrays if name != "inputs"}
        self.ndim = self.weights["head.weight"].ndim - 2
        #: How many principal components of an image it takes.
        self.components = self.weights["gradients.0.weight"].shape[-2] // self.ndim
        self.levels = sum(name.startswith("down") for name in self.weights) // 2
        #: Each axis of its input must be a multiple of this many pixels.
        self.stride = 2**self.levels
        self.transformed = {
            name.removesuffix(".weight"): np.tensordot(_KERNELS, kernel, 1).reshape(6, -1, kernel.shape[-1])
            for name, kernel in self.weights.items()
            if name.startswith(("across", "up")) and name.endswith(".weight")
        }
        if list(arrays["inputs"]) != input_names(self.ndim, self.components):
            raise ValueError("these weights were fitted to other inputs; fit them again with training.objects")

    def __call__(self, inputs: list[Singles]) -> Singles:
        """From `network_inputs` to (3, *spatial)."""
        inputs, skips = [np.moveaxis(level, 0, -1) for level in inputs], []
        x = inputs[0]
        for level in range(self.levels):
            x = self._convolve(f"down.{level}", x, stride=2)
            if level + 1 < len(inputs):
                x += self._convolve(f"gradients.{level}", inputs[level + 1])
            for name in self.transformed:
                if name.startswith(f"across.{level}."):
                    self._add_residual(name, x)
            skips.append(x)
        for level in reversed(range(self.levels - 1)):
            x = self._enlarge(f"lift.{level}", skips.pop())
            skips[-1] += x
            self._add_residual(f"up.{level}", skips[-1])
        x = self._convolve("head", skips.pop())
        return np.ascontiguousarray(np.moveaxis(self._enlarge("maps", x.clip(0, np.inf, out=x)), -1, 0))

    def _convolve(self, name: str, x: Singles, stride: int = 1) -> Singles:
        """Channels that an image lacks count as 0."""
        kernel = self.weights[f"{name}.weight"][..., : x.shape[-1], :]
        if len(kernel) > stride:
            x = np.pad(x, [(1, 1)] * self.ndim + [(0, 0)])
        windows, matrix = _windows(x, kernel.shape[:-2], stride), kernel.reshape(-1, kernel.shape[-1])
        out = np.empty((*windows.shape[: self.ndim], matrix.shape[1]), np.float32)
        rows = math.ceil(_BLOCK / windows[0].size)
        for start in range(0, len(out), rows):
            block = out[start : start + rows].reshape(-1, matrix.shape[1])
            np.matmul(windows[start : start + rows].reshape(-1, len(matrix)), matrix, out=block)
        return _add_bias(out, self.weights[f"{name}.bias"])

    def _add_residual(self, name: str, x: Singles) -> None:
        """Add to `x` the convolution of its positive part with a kernel that is 3 wide.

        Along the first axis this is Winograd's F(4, 3) (Lavin and Gray 2016), which makes 4 rows from 6 products
        instead of 12.
        """
        matrices, groups = self.transformed[name], math.ceil(len(x) / 4)
        padded = np.zeros((4 * groups + 2, *(n + 2 for n in x.shape[1:-1]), x.shape[-1]), np.float32)
        x.clip(0, np.inf, out=padded[(slice(1, len(x) + 1), *[slice(1, -1)] * (self.ndim - 1))])
        sixes, rows = _windows(padded.reshape(len(padded), -1), (6,), 4), x.reshape(len(x), -1)
        # Wide layers take larger blocks, so that the matrices are not packed anew for each few rows.
        count = math.ceil(max(_BLOCK, 3 * matrices.size) / (6 * 3 ** (self.ndim - 1) * rows.shape[1]))
        bias = self.weights[f"{name}.bias"][None].repeat(rows.shape[1] // x.shape[-1], 0).ravel()
        for start in range(0, groups, count):
            mixed = (_INPUTS @ sixes[start : start + count]).reshape(-1, 6, *padded.shape[1:])
            windows = _windows(mixed, (3,) * (self.ndim - 1), 1).swapaxes(0, 1)
            products = windows.reshape(6, -1, matrices.shape[1]) @ matrices
            products = products.reshape(6, -1, len(bias))
            products[1] += bias  # each output holds this product once
            target = rows[4 * start : 4 * (start + count)]
            target += (_OUTPUTS @ products.swapaxes(0, 1)).reshape(-1, len(bias))[: len(target)]

    def _enlarge(self, name: str, x: Singles) -> Singles:
        """A transposed convolution, which makes two pixels of each along every axis."""
        kernel, shape = self.weights[f"{name}.weight"], x.shape[:-1]
        out = (x.reshape(-1, len(kernel)) @ kernel.reshape(len(kernel), -1)).reshape(*shape, *kernel.shape[1:])
        order = [axis + offset for axis in range(self.ndim) for offset in (0, self.ndim)]
        return _add_bias(out.transpose(*order, -1).reshape(*(2 * n for n in shape), -1), self.weights[f"{name}.bias"])


def _windows(x: Singles, size: tuple[int, ...], stride: int) -> Singles:
    """View the windows along the axes before the channels, as (..., *places, *size, channels)."""
    x, spatial = np.ascontiguousarray(x), slice(x.ndim - 1 - len(size), -1)
    places = [(n - width) // stride + 1 for n, width in zip(x.shape[spatial], size, strict=True)]
    strides = (
        *x.strides[: spatial.start],
        *(stride * step for step in x.strides[spatial]),
        *x.strides[spatial.start :],
    )
    return np.ndarray((*x.shape[: spatial.start], *places, *size, x.shape[-1]), x.dtype, x, 0, strides)


def _add_bias(x: Singles, bias: Singles) -> Singles:
    rows = x.reshape(-1, x.shape[-2] * len(bias))  # long rows, since NumPy is slow on short ones
    rows += bias[None].repeat(x.shape[-2], 0).ravel()
    return x


@functools.cache
def network_for(ndim: int) -> Network:
    with np.load(Path(__file__).with_name(f"weights{ndim}.npz")) as arrays:
        return Network(arrays)
