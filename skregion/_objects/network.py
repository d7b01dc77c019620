"""A small U-Net in NumPy, for any number of axes. ``training/objects.py`` fits its weights to simulated scenes.

It gives each pixel three log-odds: that it lies *inside* an object, that it lies in the object's *core* (the ridge
along its middle), and that it lies on an *outline*. Activations hold their channels last, so that a convolution is one
matrix product.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.arrays import Singles
from .inputs import input_names

#: The numbers in one block of unfolded windows. A block should fit in the processor's second cache.
_BLOCK = 2**16


class Network:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.weights = {name: np.ascontiguousarray(arrays[name], np.float32) for name in arrays if name != "inputs"}
        self.ndim = self.weights["head.weight"].ndim - 2
        #: How many principal components of an image it takes.
        self.components = self.weights["gradients.0.weight"].shape[-2] // self.ndim
        self.levels = sum(name.startswith("down") for name in self.weights) // 2
        #: Each axis of its input must be a multiple of this many pixels.
        self.stride = 2**self.levels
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
            for name in self.weights:
                if name.startswith(f"across.{level}.") and name.endswith(".weight"):
                    x += self._convolve(name.removesuffix(".weight"), x, rectify=True)
            skips.append(x)
        for level in reversed(range(self.levels - 1)):
            x = self._enlarge(f"lift.{level}", skips.pop())
            skips[-1] += x
            skips[-1] += self._convolve(f"up.{level}", skips[-1], rectify=True)
        x = self._convolve("head", skips.pop())
        return np.ascontiguousarray(np.moveaxis(self._enlarge("maps", np.maximum(x, 0, out=x)), -1, 0))

    def _convolve(self, name: str, x: Singles, stride: int = 1, rectify: bool = False) -> Singles:
        """Convolve `x`, or with `rectify` its positive part. Channels that an image lacks count as 0."""
        kernel, axes = self.weights[f"{name}.weight"][..., : x.shape[-1], :], range(self.ndim)
        if margin := (len(kernel) - stride + 1) // 2:
            padded = np.zeros((*(n + 2 * margin for n in x.shape[:-1]), x.shape[-1]), np.float32)
            inner = padded[(slice(margin, -margin),) * self.ndim]
            if rectify:
                np.maximum(x, 0, out=inner)
            else:
                inner[...] = x
            x = padded
        windows = sliding_window_view(x, kernel.shape[:-2], tuple(axes))[(slice(None, None, stride),) * self.ndim]
        windows, matrix = np.moveaxis(windows, self.ndim, -1), kernel.reshape(-1, kernel.shape[-1])
        out = np.empty((*windows.shape[: self.ndim], matrix.shape[1]), np.float32)
        # Wide layers take larger blocks, so that the matrix is not packed anew for each few rows.
        rows = math.ceil(max(_BLOCK, 4 * matrix.size) / windows[0].size)
        for start in range(0, len(out), rows):
            block = out[start : start + rows].reshape(-1, matrix.shape[1])
            np.matmul(windows[start : start + rows].reshape(-1, len(matrix)), matrix, out=block)
        return _add_bias(out, self.weights[f"{name}.bias"])

    def _enlarge(self, name: str, x: Singles) -> Singles:
        """A transposed convolution, which makes two pixels of each along every axis."""
        kernel, shape = self.weights[f"{name}.weight"], x.shape[:-1]
        out = (x.reshape(-1, len(kernel)) @ kernel.reshape(len(kernel), -1)).reshape(*shape, *kernel.shape[1:])
        order = [axis + offset for axis in range(self.ndim) for offset in (0, self.ndim)]
        return _add_bias(out.transpose(*order, -1).reshape(*(2 * n for n in shape), -1), self.weights[f"{name}.bias"])


def _add_bias(x: Singles, bias: Singles) -> Singles:
    rows = x.reshape(-1, x.shape[-2] * len(bias))  # long rows, since NumPy is slow on short ones
    rows += np.tile(bias, x.shape[-2])
    return x


@functools.cache
def network_for(ndim: int) -> Network:
    with np.load(Path(__file__).with_name(f"weights{ndim}.npz")) as arrays:
        return Network(arrays)
