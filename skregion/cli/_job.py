"""One input, from its pixels to its outputs."""

from __future__ import annotations

import contextlib
import itertools
import re
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import skregion

from ..io import ImageFile, write_labels, write_rois, write_table
from ..io._formats import is_zarr
from ..io._pieces import copy_to_scratch, spool
from ..io._polygons import DRIVERS, with_geometry, write_polygons
from ..io._staging import staged
from ..io._table import join_tables
from ._arguments import FIND_NUMBER
from ._inputs import label_frames, mask_frames
from ._messages import count
from ._stopping import Gate

Table = dict[str, Any]


class Frame(NamedTuple):
    """What is kept of one point in time."""

    labels: Any
    n_labels: int
    remarks: list[str]
    table: Table
    image: Any  #: only for the overlay


class Outcome(NamedTuple):
    """A line that sums a job up, and its rows for the summary."""

    line: str
    table: Table


@dataclass(frozen=True)
class Job:
    """An input whose header has been checked, and whose outputs have been named."""

    source: Path
    image: ImageFile
    companions: dict[str, ImageFile]  #: by keyword of `segment`: mask, init and markers
    keywords: dict[str, Any]
    channels: list[int] | None
    objects: bool
    classes: int | None
    tiled: bool
    labels: Path
    table: Path | None
    rois: Path | None
    overlay: Path | None
    summarised: bool
    overwrite: bool

    @property
    def outputs(self) -> list[Path]:
        """The files that `run` writes."""
        return [path for path in (self.labels, self.table, self.rois, self.overlay) if path]

    @property
    def as_polygons(self) -> bool:
        """Whether the labels are written as polygons."""
        return self.labels.suffix.lower() in DRIVERS

    @property
    def scale(self) -> tuple[tuple[float, ...] | None, str]:
        """The steps that the tables are measured in, and their unit."""
        calibration = self.image.calibration
        steps = calibration.steps(self.image.spatial_axes)
        return steps, calibration.unit if steps else "pixel"

    def run(self, threads: int | None, gate: Gate, scheduler: Callable[[], Any] = contextlib.nullcontext) -> Outcome:
        """Segment each frame, and write all the outputs or none. `scheduler` gives the context in which Dask runs."""
        start = time.perf_counter()
        with contextlib.ExitStack() as stack:
            frames = [] if self.tiled else list(self._frames(threads, None))
            stack.enter_context(gate.writing())
            drafts = {path: stack.enter_context(staged(path, self.overwrite)) for path in self.outputs}
            stack.enter_context(scheduler())  # last, so that its tasks have ended when the drafts are cleared away
            frames = frames or list(self._frames(threads, drafts[self.labels].parent))
            self._write(frames, drafts)
        table = join_tables([frame.table for frame in frames], frame=range(len(frames))) if self.summarised else {}
        return Outcome(self._line(frames, time.perf_counter() - start), self._by_name(table))

    def _frames(self, threads: int | None, scratch: Path | None) -> Iterator[Frame]:
        given = {
            name: (mask_frames if name == "mask" else label_frames)(file, self.tiled)
            for name, file in self.companions.items()
        }
        for index, (image, valid) in enumerate(self.image.frames(lazy=self.tiled)):
            if scratch and self._worth_copying(image, scratch):
                image, valid = copy_to_scratch(image, valid, scratch / f"image-{index}")
            arrays = {name: next(frames) for name, frames in given.items()}
            mask = arrays.get("mask")
            arrays["mask"] = valid if mask is None else mask if valid is None else mask & valid
            chosen = image if self.channels is None else image[..., self.channels]
            keywords = {**self.keywords, **arrays, **_with_channels(chosen)}
            if scratch:
                labels, n_regions = spool(skregion.distributed.segment(**keywords), scratch / f"frame-{index}")
                n_labels, model = n_regions, f"{keywords.get('model', 'auto')}, in tiles"
            else:
                labels, n_regions, model = self._label(keywords, threads)
                n_labels = int(labels.max())
                labels = labels.astype(np.min_scalar_type(n_labels))
            remarks = [model] if n_regions else [model, self._why_excluded(chosen, valid, mask)]
            measured = self.table or self.summarised or self.as_polygons
            table = skregion.measure(labels, **_with_channels(image), spacing=self.scale[0]) if measured else {}
            yield Frame(labels, n_labels, remarks, table, image if self.overlay and index == 0 else None)

    def _worth_copying(self, image: Any, scratch: Path) -> bool:
        """An image in tiles is read several times, which in most compressed formats costs more than segmenting it."""
        compressed = self.image.piece > 1 and not is_zarr(self.image.path)
        return compressed and 2 * image.nbytes < shutil.disk_usage(scratch).free

    def _label(self, keywords: dict[str, Any], threads: int | None) -> tuple[Any, int, str]:
        """The labels that were asked for, the number of regions behind them, and the model."""
        least_object = keywords.pop("min_size", None) if self.objects else None
        result = skregion.analyze(**keywords, n_jobs=threads)
        labels = result.labels
        if self.objects and result.n_regions:
            labels = result.objects(min_size=least_object)
        elif self.classes is not None and result.n_regions:
            labels = result.classes(None if self.classes == FIND_NUMBER else self.classes)
        return labels, result.n_regions, result.model.name

    def _why_excluded(self, image: Any, valid: Any, mask: Any) -> str:
        marked = "transparent" if self.image._samples.alpha is not None else "nodata or masked in the file"
        causes = {
            "NaN": np.isnan(image).any(axis=-1),
            marked: np.False_ if valid is None else ~valid,
            "0 in the --mask": np.False_ if mask is None else ~mask,
        }
        alone = [name for name, where in causes.items() if where.all()][:1]
        return f"every pixel is {' or '.join(alone or (name for name, where in causes.items() if where.any()))}"

    def _write(self, frames: list[Frame], drafts: dict[Path, Path]) -> None:
        labels, tables = [frame.labels for frame in frames], [frame.table for frame in frames]
        table = join_tables(tables, frame=range(len(frames))) if len(frames) > 1 and tables[0] else tables[0]
        if self.as_polygons:
            write_polygons(drafts[self.labels], with_geometry(labels, self._by_name(table), self.image.calibration))
        else:
            write_labels(drafts[self.labels], labels, calibration=self.image.calibration)
        if self.table:  # the columns of `Segmentation.regions`, which number the channels, and then the named ones
            named = {name: column for name, column in self._by_name(table).items() if not name.startswith("covariance")}
            write_table(drafts[self.table], table | named)
        if self.rois:
            write_rois(drafts[self.rois], labels)
        if self.overlay:
            from ._overlay import write_overlay

            write_overlay(drafts[self.overlay], frames[0].image, labels[0], background=self.objects)

    def _by_name(self, table: Table) -> Table:
        """Put the channels' names in place of their numbers."""
        names = self.image.channel_names

        def rename(column: str) -> str:
            of_channels = names and column.startswith(("mean-", "deviation-", "covariance-"))
            return re.sub(r"\d+", lambda number: names[int(number[0])], column) if of_channels else column

        return {rename(name): column for name, column in table.items()}

    def _line(self, frames: list[Frame], seconds: float) -> str:
        noun = "object" if self.objects else "region" if self.classes is None else "class"
        least, most = (extreme(frame.n_labels for frame in frames) for extreme in (min, max))
        found = f"{least} to " * (least != most) + count(most, noun)
        found += f" in each of {len(frames)} frames" * (len(frames) > 1)
        model = " and ".join(dict.fromkeys(frame.remarks[0] for frame in frames))
        notes = dict.fromkeys(itertools.chain(self.image.notes, *(frame.remarks[1:] for frame in frames)))
        return f"{self.source}: {', '.join([found, f'model {model}', *notes])}, {seconds:.2f} s -> {self.labels}"


def _with_channels(image: Any) -> dict[str, Any]:
    """The keywords for an image with its channels last, of which a grey one has no axis."""
    grey = image.shape[-1] == 1
    return {"image": image[..., 0] if grey else image, "channel_axis": None if grey else -1}
