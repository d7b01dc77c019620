"""``skregion compare``: score skregion and the baselines on one image."""

import argparse
import sys

from ..evaluation import compare
from ..io import open_image
from ._companions import Companion
from ._inputs import memory_budget, memory_needed, reading, too_large
from ._messages import about, announce_compiling, say

_COLUMNS = {
    "size_boundary_error": "error",
    "misclassification": "wrong",
    "covering": "covering",
    "boundary_f": "border F",
    "rand_error": "Rand",
    "variation_of_information": "VI",
    "seconds": "seconds",
}


def run(options: argparse.Namespace) -> int:
    """Print a row for each method, the best first, and for each frame."""
    with about(options.image), announce_compiling():
        file, budget = open_image(options.image, **reading(options)), memory_budget(options)
        if memory_needed(file) > budget:
            raise too_large(file, budget, "compare on a part of the image")
        truths = Companion(options.truth, file).labels(lazy=False)
        for index, (image, valid) in enumerate(file.frames()):
            pixels = image[..., 0] if file.n_channels == 1 else image
            rows = compare(pixels, next(truths), masks=valid, progress=sys.stderr.isatty())
            if file.n_frames > 1:
                say(f"frame {index}")
            width = max(len(row["method"]) for row in rows)
            say(f"{'method':<{width}}  regions {' '.join(f'{title:>8}' for title in _COLUMNS.values())}  settings")
            for row in sorted(rows, key=lambda row: row["size_boundary_error"]):
                scores = " ".join(f"{row[name]:8.3f}" for name in _COLUMNS)
                settings = ", ".join(f"{name}={value:.3g}" for name, value in row["settings"].items())
                say(f"{row['method']:<{width}} {row['n_regions']:8} {scores}  {settings or 'none'}")
    say("Each baseline has the settings that give it the least error on this truth; skregion has its defaults.")
    return 0
