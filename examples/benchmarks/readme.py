"""The README's figure, and its table of headline numbers."""

import re

import numpy as np
import skimage
import tables
from matplotlib.figure import Figure

import skregion
from skregion import datasets, plot

#: Each table of real sets: its title in the README, the column of our score, and that of the tuned rival's.
REAL = {
    "real": ("Regions of {} real sets, against the best tuned peer (covering)", "skregion", "best peer"),
    "real_objects": ("Objects of {} real sets, against a tuned threshold and watershed (F1)", "F1", "tuned recipe"),
    "real_classes": ("Classes of {} real sets, against tuned clustering (overlap)", "overlap", "tuned recipe"),
}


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


def on_real_sets():
    """A row of wins and losses for each table of real sets that has any."""
    rows = {}
    for name, (title, *columns) in REAL.items():
        scores = tables.read(name)[columns].map(tables.number).dropna()
        if scores.empty:
            continue
        ours, theirs = (scores[column] for column in columns)
        lead = ours - theirs
        counts = {"better": (lead > 0).sum(), "level": (lead == 0).sum(), "worse": (lead < 0).sum()}
        result = ", ".join(f"{word} on {count}" for word, count in counts.items() if count)
        result += f"; mean {ours.mean():.2f} against {theirs.mean():.2f}"
        if counts["worse"]:
            worst = lead.idxmin()
            result += f"; furthest behind on {worst}, {ours[worst]:.2f} against {theirs[worst]:.2f}"
        rows[title.format(len(scores))] = result
    return rows


def headline():
    """Copy from the stored tables."""
    errors = tables.read("accuracy").map(tables.number)
    ours, best = errors["skregion"], errors.drop(columns=["skregion", "as published"]).min(axis=1)
    speed, streamed = tables.read("speed"), tables.read("zarr").iloc[-1]
    alarms, losses = tables.read("false_alarms")["default"], list(errors.index[ours > best])
    others = alarms.drop("Gaussian").map(lambda cell: int(cell.split()[0]))
    rows = on_real_sets() | {
        f"Regions of {len(errors)} synthetic scenes, against the best peer tuned on each": (
            f"better on {(ours < best).sum()}, level on {(ours == best).sum()}, worse on {', '.join(losses) or 'none'}"
        ),
        "A disc of step 4 in noise of deviation 32": f"found in {tables.read('faint').loc['4', 'default']} of images",
        "Gaussian noise alone": f"split in {alarms['Gaussian']} images",
        f"{len(others)} other kinds of noise alone": (
            f"median {others.median():.0f}, worst {alarms[others.idxmax()]} ({others.idxmax()})"
        ),
    }
    for name, title in {"mosaic": "Regions of a noisy mosaic", "camera": "Regions of a photograph"}.items():
        times = speed.loc[name]
        peers = times.drop(["shape", "skregion"]).loc[lambda cells: cells != tables.NOT_APPLICABLE]
        fastest = peers.str.replace(",", "").astype(float).idxmin()
        rows[f"{title}, {times['shape']}, one core"] = (
            f"{times['skregion']} ms; felzenszwalb {times['felzenszwalb']}; fastest peer ({fastest}) {times[fastest]}"
        )
    rows[f"Regions from Zarr to Zarr, {streamed.name}, two cores"] = (
        f"{streamed['seconds']} s in {streamed['peak (GB)']} GB"
    )
    table = "| Test | Result |\n|---|---|\n" + "".join(f"| {test} | {result} |\n" for test, result in rows.items())
    path = tables.ROOT / "README.md"
    between_markers = r"(?s)(?<=<!-- headline: start -->\n).*(?=<!-- headline: end -->)"
    path.write_text(re.sub(between_markers, f"\n{table}\n", path.read_text("utf-8")), "utf-8")
    print(table)
