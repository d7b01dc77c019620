"""The command's options."""

import argparse
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import __version__
from ._units import Size, positive, size

#: Options that are keywords of `skregion.segment` too, and concern regions alone.
REGION_KEYWORDS = ("model", "n_segments", "alpha", "as_published")
_FORMATS = ("tif", "ome.tif", "zarr", "ome.zarr", "nii.gz", "nrrd", "gpkg", "geojson")
#: What ``--classes`` stores when it is given no number.
FIND_NUMBER = 0
#: The options that ask for objects, and those that ask for classes.
FOR_OBJECTS, FOR_CLASSES = ("objects", "grow", "diameter"), ("classes", "examples")
# No option on the left can be combined with one on the right.
_CONFLICTS = (
    (FOR_CLASSES, (*FOR_OBJECTS, "track")),
    (("probability",), (*FOR_OBJECTS, *FOR_CLASSES, "fit", "n_segments", "as_published")),
    (("fit",), ("save_fit", "examples")),
    (("stack",), ("stack_by",)),
    (("track",), ("parents",)),  # each has its own meaning for the column `parent`
)


def _channel_axis(word: str) -> int | str | None:
    try:
        return None if word.lower() == "none" else word if word == "auto" else int(word)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{word!r} is not an axis number, 'none' or 'auto'") from None


def _whole(word: str) -> int:
    if not word.isdecimal() or not int(word):
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number from 1 up")
    return int(word)


def _spacing(word: str) -> tuple[float, ...]:
    return tuple(positive(step) for step in word.split(","))


def _pixel_size(word: str) -> tuple[tuple[float, ...], str]:
    unit = re.split(r"[\d.,\s]", word)[-1]
    return _spacing(word.removesuffix(unit)), unit


def _names(word: str) -> list[str]:
    return [name.strip() for name in word.split(",")]


def _least_size(word: str) -> Size:
    least = size(word)
    if not least.power and least.value % 1:
        raise argparse.ArgumentTypeError(f"{word!r} is no whole number of pixels; add its unit, as in 0.5ha")
    return least


def _probability(word: str) -> float:
    try:
        if 0 <= float(word) <= 1:
            return float(word)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{word!r} is not a number from 0 to 1")


def _pattern(word: str) -> re.Pattern[str]:
    try:
        return re.compile(word)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{word!r} is no regular expression: {error}") from None


def _add_reading(command: argparse.ArgumentParser, *, memory: bool = True) -> None:
    add = command.add_argument_group("reading").add_argument
    add("--channel-axis", type=_channel_axis, default="auto", metavar="N|none", help="where a file names no axes")
    add("--axes", metavar="TZCYX", help="a letter for each stored axis, in place of what the file says")
    add("--series", type=int, metavar="N", help="which image of a file that holds several, from 0")
    if memory:
        add("--memory", type=positive, metavar="GB", help="memory to plan for (default: what is available)")


def _add_segment(command: argparse.ArgumentParser) -> None:
    names: dict[str, Any] = {"type": _names, "action": "extend"}
    command.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="image files, or folders of them")
    add = command.add_argument_group("writing").add_argument
    add("-o", "--output", required=True, help="a name that ends in one of the formats, for one input; or a folder")
    add("--format", choices=_FORMATS, help="of the labels in a folder (default: tif; nii.gz or nrrd for a scan)")
    add("--table", action="store_true", help="also write the measurements as .csv, beside the labels")
    add("--summary", type=Path, metavar="FILE.csv", help="also write one table for the whole batch")
    add("--counts", type=Path, metavar="FILE.csv", help="also write how many labels each image and frame has")
    add("--properties", **names, metavar="NAME,...", help="more columns, such as solidity or intensity_max")
    add("--parents", type=Path, metavar="FILE", help="labels, such as cells; a column says which holds each label")
    add("--rois", action="store_true", help="also write the outlines for Fiji as .zip, beside the labels")
    add("--overlay", action="store_true", help="also draw the borders on the image as .png, beside the labels")
    add("--overwrite", action="store_true", help="replace existing outputs (never an input)")
    add("--resume", action="store_true", help="keep the labels that an earlier run wrote, and do the rest")

    add = command.add_argument_group("what to label (default: regions)").add_argument
    add("--objects", action="store_true", help="objects, on a background of 0")
    add("--classes", nargs="?", const=FIND_NUMBER, type=_whole, metavar="K", help="classes (default: as many as found)")
    add("--grow", **names, metavar="CHANNEL", help="the cell round each object, as this channel shows it")
    add("--track", action="store_true", help="keep each label's number from frame to frame, and write the lineage")
    add("--min-size", type=_least_size, metavar="SIZE", help="the smallest to keep: pixels, or as 20um2, 0.5ha or 1mL")

    add = command.add_argument_group("which pixels").add_argument
    add("--stack", action="store_true", help="join the inputs, which lie on one grid, as the channels of one image")
    add("--stack-by", type=_pattern, metavar="REGEX", help=r"join files whose names differ only in this, as '_w(\d)'")
    add("--channel", **names, metavar="C,...", help="segment only these channels: names, or numbers from 0")
    add("--mask", type=Path, metavar="FILE", help="polygons round the pixels to keep, or an image that is 0 elsewhere")
    add("--pixel-size", type=_pixel_size, metavar="SIZE", help="in place of the file's, as 0.5um or 2,0.5,0.5um")
    add("--spacing", type=_spacing, metavar="Z,Y,X", help="a step for each spatial axis (default: the file's)")

    add = command.add_argument_group("objects and classes (fitted once, to a sample of the batch)").add_argument
    add("--diameter", type=size, metavar="SIZE", help="of the objects: pixels, or as 8um (default: found)")
    add("--examples", type=Path, metavar="FILE", help="strokes, or polygons with a column, that show the classes")
    add("--class-column", metavar="NAME", help="of those polygons (default: 'class', or the only one)")
    add("--save-fit", type=Path, metavar="FILE.json", help="keep the fit, for other images")
    add("--fit", type=Path, metavar="FILE.json", help="apply a saved fit of objects or of classes")

    add = command.add_argument_group("regions (none is needed)").add_argument
    add("--markers", type=Path, metavar="FILE", help="strokes that part or join regions or objects, 0 elsewhere")
    add("--probability", type=_probability, metavar="P", help="keep the borders likelier than this (default: 0.5)")
    add("--n-segments", type=_whole, metavar="N", help="cut the merge hierarchy at this many regions")
    add("--model", metavar="NAME", help="auto (default), gaussian, spherical, poisson, gamma, sloping or texture")
    add("--init", type=Path, metavar="FILE", help="labels to start from")
    add("--alpha", type=positive, metavar="P", help="bound on the chance of splitting pure noise (default: 0.01)")
    add("--as-published", action="store_true", default=None, help="use only the paper's rules")
    _add_reading(command)
    add = command.add_argument_group("computing").add_argument
    add("-j", "--jobs", "--n-jobs", type=_whole, metavar="N", help="cores to use (default: all)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see the same files")


def given(options: argparse.Namespace, *names: str) -> list[str]:
    """Return those of the options `names` that were given, as they are typed."""
    values = {name: getattr(options, name) for name in names}
    return [f"--{name.replace('_', '-')}" for name, value in values.items() if value is not None and value is not False]


def _settle(options: argparse.Namespace, command: argparse.ArgumentParser) -> None:
    """Refuse options that contradict each other, and set `kind` to "object", "class", "region", or None for a fit's."""
    for ours, theirs in _CONFLICTS:
        for first, second in itertools.product(given(options, *ours), given(options, *theirs)):
            command.error(f"{first} cannot be combined with {second}")
    options.kind = "object" if given(options, *FOR_OBJECTS) else "class" if given(options, *FOR_CLASSES) else None
    if options.save_fit and not options.kind:
        command.error("--save-fit needs --objects or --classes")
    if options.class_column and not options.examples:
        command.error("--class-column needs --examples")
    options.kind = options.kind or (None if options.fit else "region")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Parse the words after ``skregion``."""
    top = argparse.ArgumentParser(prog="skregion", description="Split noisy images into regions, objects or classes.")
    top.add_argument("--version", action="version", version=f"skregion {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.add_argument("--traceback", action="store_true", help="stop at a failure and show where it arose")
        return added

    segment = command("segment", "segment image files and write their labels")
    _add_segment(segment)
    compare = command("compare", "score skregion and scikit-image's segmenters against true labels")
    compare.add_argument("image", type=Path, metavar="IMAGE")
    compare.add_argument("truth", type=Path, metavar="TRUTH", help="an image with one value or colour for each region")
    _add_reading(compare)
    view = command("view", "open images in napari, to segment and correct them by eye")
    view.add_argument("images", nargs="*", type=Path, metavar="IMAGE", help="image files, and files of labels")
    _add_reading(view, memory=False)
    demo = command("demo", "segment two sample images and draw the result")
    demo.add_argument("-o", "--output", type=Path, help="the figure (default: skregion-demo.png)")
    demo.add_argument("--overwrite", action="store_true", help="replace an existing figure")
    options = top.parse_args(arguments)
    if options.command == "segment":
        _settle(options, segment)
    return options
