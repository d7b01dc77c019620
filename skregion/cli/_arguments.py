"""The command's options."""

from __future__ import annotations

import argparse
import math
import re
from pathlib import Path

from .. import __version__

# Each is both an option of the command and a keyword of `skregion.segment`, whose defaults hold where none is given.
SEGMENT_KEYWORDS = ("model", "spacing", "n_segments", "min_size", "alpha", "as_published")
_FORMATS = ("tif", "ome.tif", "zarr", "ome.zarr", "nii.gz", "nrrd", "gpkg", "geojson")
#: What ``--classes`` stores when it is given no number.
FIND_NUMBER = 0


def _channel_axis(word: str) -> int | str | None:
    try:
        return None if word.lower() == "none" else word if word == "auto" else int(word)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{word!r} is not an axis number, 'none' or 'auto'") from None


def _positive(word: str) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{word!r} is not a positive number")
    return number


def _whole(word: str) -> int:
    if not word.isdecimal() or not int(word):
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number from 1 up")
    return int(word)


def _spacing(word: str) -> tuple[float, ...]:
    return tuple(_positive(step) for step in word.split(","))


def _pixel_size(word: str) -> tuple[tuple[float, ...], str]:
    unit = re.split(r"[\d.,\s]", word)[-1]
    return _spacing(word.removesuffix(unit)), unit


def _channels(word: str) -> list[str]:
    return [name.strip() for name in word.split(",")]


def _add_reading(command: argparse.ArgumentParser, *, memory: bool = True) -> None:
    add = command.add_argument_group("reading").add_argument
    add("--channel-axis", type=_channel_axis, default="auto", metavar="N|none", help="where a file names no axes")
    add("--axes", metavar="TZCYX", help="a letter for each stored axis, in place of what the file says")
    add("--series", type=int, metavar="N", help="which image of a file that holds several, from 0")
    if memory:
        add("--memory", type=_positive, metavar="GB", help="memory to plan for (default: what is available)")


def _add_segment(command: argparse.ArgumentParser) -> None:
    command.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="image files, or folders of them")
    add = command.add_argument_group("writing").add_argument
    add("-o", "--output", required=True, help="a name that ends in one of the formats, for one input; or a folder")
    add("--format", choices=_FORMATS, help="of the labels in a folder (default: tif; nii.gz or nrrd for a scan)")
    add("--table", action="store_true", help="also write the regions as .csv, beside the labels")
    add("--summary", type=Path, metavar="FILE.csv", help="also write one table for the whole batch")
    add("--rois", action="store_true", help="also write the outlines for Fiji as .zip, beside the labels")
    add("--overlay", action="store_true", help="also draw the borders on the image as .png, beside the labels")
    add("--overwrite", action="store_true", help="replace existing outputs (never an input)")
    add = command.add_argument_group("what to label (default: regions)").add_mutually_exclusive_group().add_argument
    add("--objects", action="store_true", help="objects, on a background of 0")
    add("--classes", nargs="?", const=FIND_NUMBER, type=_whole, metavar="K", help="classes (default: as many as found)")
    add = command.add_argument_group("segmenting (none is needed)").add_argument
    add("--stack", action="store_true", help="join the inputs, which lie on one grid, as the channels of one image")
    add("--channel", type=_channels, action="extend", metavar="C,...", help="segment these (names, or from 0) only")
    add("--min-size", type=_whole, metavar="PIXELS", help="join smaller regions to a neighbour; drop smaller objects")
    add("--markers", type=Path, metavar="FILE", help="corrections: strokes that part or join regions, 0 elsewhere")
    add("--pixel-size", type=_pixel_size, metavar="SIZE", help="in place of the file's, as 0.5um or 2,0.5,0.5um")
    add("--model", metavar="NAME", help="auto (default), gaussian, spherical, poisson, gamma, sloping or texture")
    add("--mask", type=Path, metavar="FILE", help="an image that is 0 at the pixels to exclude")
    add("--init", type=Path, metavar="FILE", help="labels to start from")
    add("--spacing", type=_spacing, metavar="Z,Y,X", help="a step for each spatial axis (default: the file's)")
    add("--n-segments", type=_whole, metavar="N", help="cut the merge hierarchy at this many regions")
    add("--alpha", type=_positive, metavar="P", help="bound on the chance of splitting pure noise (default: 0.01)")
    add("--as-published", action="store_true", default=None, help="use only the paper's rules")
    _add_reading(command)
    add = command.add_argument_group("computing").add_argument
    add("-j", "--jobs", "--n-jobs", type=_whole, metavar="N", help="cores to use (default: all)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see the same files")


def parser() -> argparse.ArgumentParser:
    """Build the parser of the ``skregion`` command."""
    top = argparse.ArgumentParser(prog="skregion", description="Split noisy images and volumes into regions.")
    top.add_argument("--version", action="version", version=f"skregion {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.add_argument("--traceback", action="store_true", help="stop at a failure and show where it arose")
        return added

    _add_segment(command("segment", "segment image files and write their labels"))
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
    return top
