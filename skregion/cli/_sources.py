"""Turn the files, folders and patterns among the inputs into the images that are to be segmented."""

import argparse
import functools
import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..io import ImageFile, open_image, open_stack
from ..io._formats import is_dicom, is_image, is_zarr
from ..io._image import CREATOR
from ..io._write import WRITERS
from ._companions import OPTIONS
from ._inputs import reading
from ._messages import count, say
from ._outputs import stem


class Source(NamedTuple):
    """One image of the batch."""

    path: Path  #: its first file, which stands for it in messages and tables
    name: Path  #: what its outputs are named after
    open: Callable[[], ImageFile]


class Listing(NamedTuple):
    """The files that the inputs stand for."""

    images: list[Path]
    found: set[Path]  #: those of the images that were not named, but found in a folder
    others: list[Path]  #: the folders' other entries


def expand(inputs: list[Path]) -> Listing:
    """List the inputs without opening them. A file that is given twice counts once."""
    images, named, others = [], set(), []
    for path in (match for given in inputs for match in _matches(given)):
        if not path.is_dir() or is_zarr(path):
            images.append(path)
            named.add(path)
            continue
        entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
        slices = set(filter(is_dicom, entries))
        inside = [entry for entry in entries if entry not in slices and is_image(entry)]
        images += [path] * (bool(slices) or not inside) + inside  # opening a folder without images says so
        others += sorted(set(entries) - slices - set(inside))
        # A name that begins with "._" holds macOS's notes on another file.
        others += [entry for entry in path.glob(".[!_]*") if entry.is_file() and is_image(entry)]
    first = {os.path.abspath(path): path for path in reversed(images)}
    images = [path for path in dict.fromkeys(images) if first[os.path.abspath(path)] == path]
    return Listing(images, set(images) - named, others)


def _matches(path: Path) -> list[Path]:
    """The shells of Windows leave it to a program to expand ``*.png``."""
    return [path] if path.exists() else sorted(map(Path, glob.glob(str(path)))) or [path]


def sources(listing: Listing, options: argparse.Namespace) -> tuple[list[Source], list[Path]]:
    """Return the images to segment, and the files that they are read from."""
    opener = functools.cache(open_image)
    paths = _specimens(listing, options, opener)
    if options.stack:
        return [Source(paths[0], paths[0], functools.partial(open_stack, paths, **reading(options)))], paths
    if options.stack_by:
        return _fields(paths, options), paths
    return [Source(path, path, functools.partial(opener, path, **reading(options))) for path in paths], paths


def _specimens(listing: Listing, options: argparse.Namespace, opener: Callable[..., ImageFile]) -> list[Path]:
    """Leave out what skregion wrote, whatever its name, and a folder's files that serve as a mask or the like."""
    own = {path for path in listing.images if _is_own(path, opener)}
    if options.stack or len(own) == len(listing.images):  # then those that are named are meant, and not a shell's doing
        own &= listing.found
    serving = {path.resolve() for name in OPTIONS if (path := getattr(options, name))}
    helping = {path for path in listing.found - own if serving and path.resolve() in serving}
    paths = [path for path in listing.images if path not in own and path not in helping]
    if not paths:
        raise ValueError("there is nothing to segment, but for skregion's own outputs and the files of other options")
    if own:
        say(f"Passed over {count(len(own), 'earlier output')}, such as {min(own)}.", error=True)
    for path in sorted(helping):
        say(f"Passed over {path}, which another option names.", error=True)
    return paths


def _is_own(path: Path, opener: Callable[..., ImageFile]) -> bool:
    try:
        if path.name.lower().endswith(tuple(WRITERS)):
            return opener(path, channel_axis="auto", axes=None, series=None).holds_labels
        if path.suffix.lower() == ".png":
            with Image.open(path) as picture:
                return picture.info.get("Software") == CREATOR
    except Exception:  # what skregion wrote, it can open; anything else is reported when its turn comes
        pass
    return False


def _fields(paths: list[Path], options: argparse.Namespace) -> list[Source]:
    """Group the files of one folder whose names differ only in the last match of ``--stack-by``."""
    fields: dict[tuple[Path, str, str], dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    strays = []
    for path in paths:
        if matches := [match for match in options.stack_by.finditer(path.name) if match[0]]:
            start, stop = matches[-1].span()
            fields[path.parent, path.name[:start], path.name[stop:]][_channel_name(matches[-1])].append(path)
        else:
            strays.append(Source(path, path, functools.partial(_refuse, "its name has no match of --stack-by")))
    if not fields:
        raise ValueError(f"no name has a match of --stack-by {options.stack_by.pattern}; the first is {paths[0].name}")
    channels = sorted({channel for files in fields.values() for channel in files}, key=_as_counted)
    found = []
    for (folder, before, after), files in fields.items():
        first = files[min(files, key=_as_counted)][0]
        suffix = first.name.removeprefix(stem(first))
        # A field may be a folder, whose files are named by their channels alone.
        name = (before + after).removesuffix(suffix).lstrip("_- .") or Path(os.path.abspath(folder)).name
        found.append(
            Source(first, folder / f"{name}{suffix}", functools.partial(_open_field, files, channels, options))
        )
    return found + strays


def _channel_name(match: re.Match[str]) -> str:
    """The pattern's groups, or its match. A number keeps the letters before it, lest it pass for a channel's index."""
    name = "-".join(filter(None, match.groups())) or match[0].strip("_-. ")
    if not name.isdecimal():
        return name
    letters = re.search(rf"([^\W\d_]+)[\W_]*{name}", match[0])
    return (letters[1] if letters else "ch") + name


def _as_counted(name: str) -> tuple[list[str | int], str]:
    """Sort w2 before w10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))], name


def _open_field(files: dict[str, list[Path]], channels: list[str], options: argparse.Namespace) -> ImageFile:
    if missing := [channel for channel in channels if channel not in files]:
        _refuse(f"this field has no file for {', '.join(missing)}, which others have")
    for channel, (first, *rest) in files.items():
        if rest:
            _refuse(f"{first.name} and {rest[0].name} are both channel {channel} of this field")
    paths = [files[channel][0] for channel in channels]
    image = open_stack(paths, **reading(options))
    # A channel with no name of its own is named after its file, which differs from field to field.
    stems = {path.stem: channel for path, channel in zip(paths, channels, strict=True)}

    def rename(name: str) -> str:
        stem, _, sample = name.rpartition("-")
        return stems.get(name) or (f"{stems[stem]}-{sample}" if stem in stems else name)

    names = tuple(map(rename, image.channel_names))
    return replace(image, channel_names=names or (tuple(channels) if len(channels) == image.n_channels else ()))


def _refuse(cause: str) -> ImageFile:
    raise ValueError(cause)
