"""The README's figure, and its table of headline numbers."""

import re

import numpy as np
import skimage
import tables
from matplotlib.figure import Figure

import skregion
from skregion import datasets, plot

#: The real sets that were not looked at while the method was designed.
UNOPENED = ["clouds", "pebbles", "sclerosis"]


def figure():
    images = {
        "noise as strong as the step": datasets.shapes((192, 192), noise=32)[0],
        "radar speckle": datasets.speckle((192, 192))[0],
        "textures of one mean": datasets.textures()[0],
        "a photograph": skimage.data.coins(),
    }
    canvas = Figure(figsize=(12, 5.9), layout="constrained")
    grid = canvas.subplots(2, len(images), width_ratios=[image.shape[1] / image.shape[0] for image in images.values()])
    for (name, image), (above, below) in zip(images.items(), grid.T, strict=True):
        plot.borders(image, np.zeros(image.shape, int), ax=above).set_title(name)
        plot.borders(image, skregion.segment(image), ax=below)
    canvas.savefig(tables.ROOT / "doc" / "images" / "overview.jpg", dpi=110)


def headline():
    """Copy from the stored tables."""
    errors = tables.read("accuracy").map(tables.number)
    ours, best = errors["skregion"], errors.drop(columns=["skregion", "as published"]).min(axis=1)
    speed, streamed = tables.read("speed"), tables.read("zarr").iloc[-1]
    alarms, losses = tables.read("false_alarms")["default"], list(errors.index[ours > best])
    others = alarms.drop("Gaussian").map(lambda cell: int(cell.split()[0]))
    real = tables.read("real")
    ratios = (real["skregion"].map(tables.number) / real["best peer"].map(tables.number)).dropna()
    rows = {}
    for title, part in (
        ("used in development", ratios.drop(UNOPENED, errors="ignore")),
        ("left unopened", ratios.filter(UNOPENED)),
    ):
        if len(part):
            span = f"from {part.min():.2f} ({part.idxmin()}) to {part.max():.2f} ({part.idxmax()})"
            rows[f"Covering of {len(part)} real sets {title}, over the best tuned peer's"] = (
                f"median {part.median():.2f}, {span}"
            )
    rows |= {
        f"Error on {len(errors)} synthetic scenes, against the best peer tuned on each": (
            f"lower on {(ours < best).sum()}, equal on {(ours == best).sum()}, higher on {', '.join(losses) or 'none'}"
        ),
        "A disc of step 4 in noise of deviation 32": f"found in {tables.read('faint').loc['4', 'default']} of images",
        "Gaussian noise alone": f"split in {alarms['Gaussian']} images",
        f"{len(others)} other kinds of noise alone": (
            f"median {others.median():.0f}, worst {alarms[others.idxmax()]} ({others.idxmax()})"
        ),
    }
    for name, title in {"mosaic": "A noisy mosaic", "camera": "A photograph"}.items():
        times = speed.loc[name]
        peers = times.drop(["shape", "skregion"]).loc[lambda cells: cells != tables.NOT_APPLICABLE]
        fastest = peers.str.replace(",", "").astype(float).idxmin()
        rows[f"{title}, {times['shape']}, one core"] = (
            f"{times['skregion']} ms; felzenszwalb {times['felzenszwalb']}; fastest peer ({fastest}) {times[fastest]}"
        )
    rows[f"Zarr to Zarr, {streamed.name}, two cores"] = f"{streamed['seconds']} s in {streamed['peak (GB)']} GB"
    table = "| Test | Result |\n|---|---|\n" + "".join(f"| {test} | {result} |\n" for test, result in rows.items())
    path = tables.ROOT / "README.md"
    between_markers = r"(?s)(?<=<!-- headline: start -->\n).*(?=<!-- headline: end -->)"
    path.write_text(re.sub(between_markers, f"\n{table}\n", path.read_text("utf-8")), "utf-8")
    print(table)
