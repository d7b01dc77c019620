"""The U-Net of ``skregion/_objects/network.py`` in PyTorch, and the optimiser that fits it.

The network is equivariant to flips: flipping an axis of the image flips the maps and changes nothing else. Its
channels come in groups that a flip permutes, and its weights are kept equal within each group.
"""

import itertools

import numpy as np
import torch
from torch import nn

#: By number of axes: the components of the image that are shown, and the channels and residual layers at each level.
DESIGNS = {
    1: (2, (16, 24, 32, 40, 48), (1, 1, 2, 2, 2)),
    2: (3, (24, 40, 64, 96, 112), (1, 1, 2, 2, 2)),
    3: (2, (24, 48, 64, 64), (1, 1, 2, 1)),
}
#: The channels of the last hidden layer.
HEAD = 32


def flipped_channels(count, ndim, axis):
    """The channel that each becomes under a flip of this axis.

    In every second block of eight, each combination of flips leads to another channel. In the other blocks, one pair
    for each axis swaps and the rest stay.
    """
    index = np.arange(count)
    return np.where(index // 8 % 2, index ^ (1 << axis), index ^ (index % 8 // 2 == axis))


class UNet(nn.Module):
    def __init__(self, ndim):
        super().__init__()
        self.ndim, (self.components, widths, depths) = ndim, DESIGNS[ndim]
        conv, lift = getattr(nn, f"Conv{ndim}d"), getattr(nn, f"ConvTranspose{ndim}d")
        stem = conv(1 + self.components * (1 + ndim), widths[0], 4, 2, 1)
        pairs = list(itertools.pairwise(widths))
        self.down = nn.ModuleList([stem, *(conv(a, b, 2, 2) for a, b in pairs)])
        self.gradients = nn.ModuleList(conv(self.components * ndim, w, 1) for w in widths[:3])
        self.across = nn.ModuleList(
            nn.ModuleList(conv(w, w, 3, 1, 1) for _ in range(depth)) for w, depth in zip(widths, depths, strict=True)
        )
        self.lift = nn.ModuleList(lift(b, a, 2, 2) for a, b in pairs)
        self.up = nn.ModuleList(conv(w, w, 3, 1, 1) for w in widths[:-1])
        self.head, self.maps = conv(widths[0], HEAD, 1), lift(HEAD, 3, 2, 2)
        self.mirrors = [self._mirror(name, tensor) for name, tensor in self.named_parameters()]
        self.symmetrise([tensor.data for tensor in self.parameters()])

    def forward(self, levels):
        x, skips = levels[0], []
        for k, (down, layers) in enumerate(zip(self.down, self.across, strict=True)):
            x = down(x) + self.gradients[k](levels[k + 1]) if k < len(self.gradients) else down(x)
            for layer in layers:
                x = x + layer(x.relu())
            skips.append(x)
        for lift, up, skip in zip(self.lift[::-1], self.up[::-1], skips[-2::-1], strict=True):
            x = skip + lift(x)
            x = x + up(x.relu())
        return self.maps(self.head(x).relu())

    def _mirror(self, name, tensor):
        """For each axis, where a flip takes each entry of a parameter, and with which sign."""
        mirrors = []
        for axis in range(self.ndim):
            places, signs = np.arange(tensor.numel()).reshape(tensor.shape), np.ones(tensor.shape, np.float32)
            for side in range(min(2, tensor.ndim)):
                count = tensor.shape[side]
                if side == 1 and name.startswith("down.0"):  # a gradient changes its sign
                    signs[:, 2 + axis :: 1 + self.ndim] = -1
                elif side == 1 and name.startswith("gradients"):
                    signs[:, axis :: self.ndim] = -1
                elif count % 8 == 0:  # and not the maps
                    places = places.take(flipped_channels(count, self.ndim, axis), side)
            places = np.flip(places, 2 + axis) if tensor.ndim > 1 else places
            mirrors.append((torch.from_numpy(places.ravel().copy()), torch.from_numpy(signs.ravel())))
        return mirrors

    def symmetrise(self, tensors):
        """Average, in place, one tensor for each parameter over all flips."""
        for tensor, mirrors in zip(tensors, self.mirrors, strict=True):
            flat = tensor.flatten()
            for places, signs in mirrors:
                flat = torch.addcmul(flat, flat.index_select(0, places), signs).mul_(0.5)
            tensor.copy_(flat.view(tensor.shape))

    def arrays(self):
        """The weights as the NumPy network wants them: (*kernel, in, out), or (in, *kernel, out) where they enlarge."""
        arrays, kernel = {}, range(2, 2 + self.ndim)
        for name, tensor in self.state_dict().items():
            order = (0, *kernel, 1) if name.startswith(("lift", "maps")) else (*kernel, 1, 0)
            arrays[name] = (tensor.permute(order) if tensor.ndim > 1 else tensor).numpy()
        return arrays


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made nearly orthogonal by Newton-Schulz iterations (Jordan et al. 2024).

    PyTorch's own takes only matrices, and works in bfloat16, which is slow on most processors.
    """

    def __init__(self, kernels, lr, decay, momentum=0.92):
        super().__init__(kernels, {"lr": lr, "decay": decay, "momentum": momentum})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for kernel in group["params"]:
            velocity = self.state[kernel].setdefault("velocity", torch.zeros_like(kernel))
            velocity.mul_(group["momentum"]).add_(kernel.grad)
            step = kernel.grad.add(velocity, alpha=group["momentum"]).flatten(1)
            step /= step.norm() + 1e-12
            # The iterations act on the small Gram matrix, and their product is applied once.
            gram, product = step @ step.T, None
            for _ in range(4):
                factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                factor.diagonal().add_(3.4445)
                gram, product = factor @ gram @ factor, factor if product is None else factor @ product
            kernel.mul_(1 - group["decay"] * group["lr"]).sub_((product @ step).view(kernel.shape), alpha=group["lr"])
