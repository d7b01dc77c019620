"""``skregion demo``: the paper's disc and a photograph, with no settings."""

import argparse
import time
from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.figure import Figure

import skregion

from ..io._image import CREATOR
from ..io._staging import staged
from ..plot import borders
from ._messages import announce_compiling, count, say


def run(options: argparse.Namespace) -> int:
    """Segment the samples, print a line for each, and write the figure."""
    path = options.output or Path("skregion-demo.png")
    samples = {"the paper's disc": skregion.datasets.disc()[0], "coins": skimage.data.coins()}
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    # The default name is the demo's own, so that it can be run twice.
    with staged(path, options.overwrite or not options.output) as draft, announce_compiling():
        for (name, image), axes in zip(samples.items(), figure.subplots(len(samples), 3), strict=True):
            skregion.analyze(image)  # so that compiling and loading are not timed
            start = time.perf_counter()
            result = skregion.analyze(image)
            seconds = time.perf_counter() - start
            regions = count(result.n_regions, "region")
            height, width = image.shape
            say(f"{name} ({height} x {width}): {regions}, model {result.model.name}, {1000 * seconds:.0f} ms")
            panels = {
                name: (image, np.zeros_like(result.labels)),
                regions: (image, result),
                "each region's mean": (result.mean_image, np.zeros_like(result.labels)),
            }
            for ax, (title, panel) in zip(axes, panels.items(), strict=True):
                borders(*panel, ax=ax).set_title(title)
        figure.savefig(draft, dpi=120, metadata={"Software": CREATOR} if path.suffix.lower() == ".png" else None)
    say(f"Wrote {path}")
    return 0
