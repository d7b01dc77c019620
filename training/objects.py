"""Fit the networks that find objects to simulated scenes, and write their weights into the package.

    python -m training.objects [--axes 1 2 3] [--steps N] [--checkpoints FOLDER] [--out FOLDER]

No real image enters the fit. Each step's scenes and crops follow from its number, so a fit that is interrupted
resumes from its checkpoint, and ends as it would have.
"""

import argparse
import functools
import time
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed

from skregion._core.pyramid import block_means
from skregion._objects.inputs import components, input_names, network_inputs
from skregion.datasets import simulate_objects
from skregion.datasets._fields import field

from .targets import true_maps
from .unet import DESIGNS, Muon, UNet

PACKAGE = Path(__file__).parents[1] / "skregion" / "_objects"
#: By number of axes: the steps of the fit.
STEPS = {1: 4_000, 2: 36_000, 3: 8_500}
#: The shape of a scene.
SCENES = {1: (2048,), 2: (176, 176), 3: (48, 48, 48)}
#: The crops of a step, as (side, count). The steps take these in turn.
CROPS = {1: [(512, 12)], 2: [(96, 9), (128, 5), (160, 3)], 3: [(32, 4), (48, 1), (32, 4)]}
#: The steps between one new scene and the next.
STEPS_A_SCENE = {1: 1, 2: 2.5, 3: 4}
#: Crops are drawn from this many of the newest scenes.
POOL = {1: 2000, 2: 900, 3: 200}
#: What the maps (inside, core, outline) each count for in the loss.
EMPHASIS = (1.0, 3.0, 1.5)
#: The steps between checkpoints.
CHECKPOINT = 250


@functools.lru_cache(maxsize=3000)
def scene(ndim, seed):
    image, labels = simulate_objects(SCENES[ndim], seed=seed)
    values = np.moveaxis(image.reshape(*labels.shape, -1), -1, 0)
    return *components(np.ascontiguousarray(values), DESIGNS[ndim][0]), true_maps(labels)


def crop(rng, ndim, side, seed):
    """One example, varied as the same specimen would vary in a larger image, under a mask or at the frame."""
    image, spread, maps = scene(ndim, seed)
    if not maps[0].any() and rng.random() < 0.5:  # a coarse view, in which shading is steep and fills a small frame
        small = block_means(image, [rng.choice([2, 4])] * ndim)
        before = (rng.integers(0, max(1, side - len(small[0])), ndim)).tolist()
        image = np.pad(
            small, [(0, 0), *((k, max(0, side - k - len(small[0]))) for k in before)], constant_values=np.nan
        )
        maps = maps[(slice(None), *map(slice, image.shape[1:]))]
    window = (slice(None), *(slice(k, k + side) for k in rng.integers(0, np.subtract(image.shape[1:], side - 1))))
    order = (0, *1 + rng.permutation(ndim))
    image, maps = image[window].transpose(order), np.float32(maps[window].transpose(order))
    signs = np.where(rng.random(len(image)) < [0.2, 0.5, 0.5][: len(image)], -1, 1)
    gains = signs * np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.15, len(image)))
    offsets = rng.normal(0, 0.15 * spread * rng.random() ** 3, len(image)) * np.nanmean(abs(image)) / (spread / 4)
    image = np.array((image.T * gains + offsets).T, np.float32, order="C")
    excluded, kind = np.zeros(image.shape[1:], bool), rng.random()
    if kind < 0.3:
        for axis in range(ndim):
            lines = np.moveaxis(excluded, axis, 0)
            lines[: rng.integers(side // 8)] = lines[side - rng.integers(side // 8) :] = True
    elif kind < 0.33:  # a coarse view of a small image
        excluded[...] = True
        excluded[
            tuple(slice(start := rng.integers(side // 2), start + side // rng.integers(2, 5)) for _ in range(ndim))
        ] = False
    elif kind < 0.36:
        excluded = field(rng, excluded.shape, rng.uniform(3, 20)) > rng.uniform(0.3, 1.5)
    elif kind < 0.38:
        excluded = rng.random(excluded.shape) < rng.uniform(0, 0.1)
    image[:, excluded] = np.nan
    maps[3, np.isnan(image[0])] = 0
    return network_inputs(image, spread * np.exp(rng.normal(0, 0.3))), maps


def batch(network, step):
    ndim, rng = network.ndim, np.random.default_rng([network.ndim, step])
    side, count = CROPS[ndim][step % len(CROPS[ndim])]
    newest = 40 + int(step / STEPS_A_SCENE[ndim])
    seeds = rng.integers(max(0, newest - POOL[ndim]), newest, count).tolist()
    levels, maps = zip(*(crop(rng, ndim, side, seed) for seed in seeds), strict=True)
    widths = [network.down[0].in_channels, *(layer.in_channels for layer in network.gradients)]
    stacks = [
        torch.zeros(count, *level.shape[1:], width).movedim(-1, 1)
        for level, width in zip(levels[0], widths, strict=True)
    ]
    for k, example in enumerate(levels):
        for stack, level in zip(stacks, example, strict=True):
            stack[k, : len(level)] = torch.from_numpy(level)
    return stacks, torch.from_numpy(np.stack(maps))


def fit(ndim, steps, checkpoints, out):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(ndim)
    layout = {1: torch.contiguous_format, 2: torch.channels_last, 3: torch.channels_last_3d}[ndim]
    network, named = UNet(ndim).to(memory_format=layout), {True: [], False: []}
    for name, tensor in network.named_parameters():
        named[tensor.ndim > 1 and name.startswith(("down", "across", "lift", "up"))].append(tensor)
    optimisers = (
        Muon(named[True], 0.005, 0.04),
        torch.optim.AdamW(named[False], 0.003, (0.9, 0.98), weight_decay=0.01, fused=True),
    )
    checkpoint, done, losses = checkpoints / f"objects{ndim}.pt", 0, []
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip((network, *optimisers), states, strict=True):
            part.load_state_dict(state)
    emphasis = torch.tensor(EMPHASIS).view(-1, *[1] * ndim)
    for step in range(done, steps):
        levels, maps = batch(network, step)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            network(levels).contiguous(), maps[:, :3], maps[:, 3:] * emphasis
        )
        network.zero_grad()
        loss.backward()
        network.symmetrise([tensor.grad for tensor in network.parameters()])
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * min(
                (step + 1) / 60, 1, 1.25 * (1 - step / steps) + 0.004
            )
            optimiser.step()
        losses.append(loss.item())
        if (step + 1) % CHECKPOINT == 0 or step + 1 == steps:
            network.symmetrise([tensor.data for tensor in network.parameters()])  # undoes the drift from rounding
            torch.save(
                [step + 1, *(part.state_dict() for part in (network, *optimisers))], checkpoint.with_suffix(".new")
            )
            checkpoint.with_suffix(".new").replace(checkpoint)
            print(
                f"{ndim}-D step {step + 1}: loss {np.mean(losses[-CHECKPOINT:]):.4f}, {time.process_time():.0f} s",
                flush=True,
            )
    write(network, out)


def write(network, out):
    arrays = {name: array.astype(np.float16) for name, array in network.arrays().items()}
    np.savez_compressed(
        out / f"weights{network.ndim}.npz", inputs=input_names(network.ndim, network.components), **arrays
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--axes", type=int, nargs="+", default=[2, 3, 1], choices=STEPS)
    parser.add_argument("--steps", type=int, help="instead of each network's own number")
    parser.add_argument("--checkpoints", type=Path, default=Path("build/checkpoints"))
    parser.add_argument("--out", type=Path, default=PACKAGE)
    given = parser.parse_args(arguments)
    given.checkpoints.mkdir(parents=True, exist_ok=True)
    Parallel(min(2, len(given.axes)))(
        delayed(fit)(n, given.steps or STEPS[n], given.checkpoints, given.out) for n in given.axes
    )


if __name__ == "__main__":
    main()
