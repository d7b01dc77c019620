"""One input, from its pixels to its outputs."""

import contextlib
import itertools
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
from ..io._pieces import spool
from ..io._polygons import DRIVERS, with_geometry, write_polygons
from ..io._staging import staged
from ._companions import Companion
from ._inputs import included
from ._ledger import Rows
from ._messages import count
from ._method import Method
from ._scratch import copy_to_scratch, scratch_folder
from ._tables import Table, by_name, by_number_and_name, join_tables, present, tabulate, unit_last, with_fractions


class Frame(NamedTuple):
    """One point in time."""

    image: Any  #: with its channels last
    valid: Any  #: where the file has data, or None for everywhere
    given: dict[str, Any]  #: by option: the arrays of the job's companions

    @property
    def mask(self) -> Any:
        """The pixels that count, or None for all."""
        mask = self.given.get("mask")
        return self.valid if mask is None else mask if self.valid is None else mask & self.valid


class Outcome(NamedTuple):
    """A line that sums a job up, and its rows for the tables of the batch."""

    line: str
    rows: dict[str, Rows]


@dataclass(frozen=True)
class Job:
    """An input whose header has been checked, and whose outputs have been named."""

    source: Path
    image: ImageFile
    companions: dict[str, Companion]  #: by option
    method: Method
    properties: tuple[str, ...]
    tiled: bool
    outputs: dict[str, Path]  #: "labels" first, then any of "lineage", "table", "rois" and "overlay"
    missing: tuple[str, ...]  #: those to write: all, unless the run is resumed
    ledgers: tuple[str, ...]  #: any of "summary" and "counts"
    overwrite: bool

    @property
    def as_polygons(self) -> bool:
        """Whether the labels are written as polygons."""
        return self.outputs["labels"].suffix.lower() in DRIVERS

    @property
    def reads_back(self) -> bool:
        """Whether the labels are taken from the raster that an earlier run wrote."""
        return "labels" not in self.missing and not self.as_polygons

    def frames(self, lazy: bool) -> Iterator[Frame]:
        """Read the image and its companions."""
        given = {
            name: companion.masks(lazy) if name == "mask" else companion.labels(lazy)
            for name, companion in self.companions.items()
            if name != "examples"
        }
        for image, valid in self.image.frames(lazy=lazy):
            yield Frame(image, valid, {name: next(arrays) for name, arrays in given.items()})

    def run(
        self,
        threads: int | None,
        finishing: Callable[[], object],
        scheduler: Callable[[], Any] = contextlib.nullcontext,
    ) -> Outcome:
        """Write all the outputs or none.

        After the call of `finishing` nothing interrupts the job. `scheduler` gives the context in which Dask runs.
        """
        start = time.perf_counter()
        with contextlib.ExitStack() as stack:
            if not self.tiled:
                result = self._compute(threads, None)
                finishing()
            # The labels are moved into place first, since they mark the input as finished.
            paths = {name: self.outputs[name] for name in reversed(self.missing)}
            drafts = {name: stack.enter_context(staged(path, self.overwrite)) for name, path in paths.items()}
            if self.tiled:
                scratch = stack.enter_context(scratch_folder(self.outputs["labels"]))
                stack.enter_context(scheduler())  # last, so that its tasks have ended when the drafts are cleared away
                result = self._compute(threads, scratch)
            self._write(result, drafts)
            if self.tiled:
                finishing()
        return Outcome(self._line(result, time.perf_counter() - start), self._rows(result))

    def _compute(self, threads: int | None, scratch: Path | None) -> _Result:
        frames = list(self._frames_at_hand(scratch))
        labels, models, lineage = self._label(frames, threads, scratch)
        measured = self.as_polygons or "table" in self.missing or "summary" in self.ledgers
        tables = (
            [self._measure(*pair, lineage, threads) for pair in zip(frames, labels, strict=True)] if measured else []
        )
        counts = [_count(each) for each in labels]
        remarks = [self._why_excluded(frame) for frame, n in zip(frames, counts, strict=True) if not n]
        return _Result(labels, counts, tables, lineage, frames[0].image, models, remarks)

    def _frames_at_hand(self, scratch: Path | None) -> Iterator[Frame]:
        """An image in tiles is read several times, which in most compressed formats costs more than segmenting it."""
        compressed = self.image.piece > 1 and not is_zarr(self.image.path)
        for index, frame in enumerate(self.frames(lazy=self.tiled)):
            if scratch and compressed and 2 * frame.image.nbytes < shutil.disk_usage(scratch).free:
                frame = Frame(*copy_to_scratch(frame.image, frame.valid, scratch / f"image-{index}"), frame.given)
            yield frame

    def _label(
        self, frames: list[Frame], threads: int | None, scratch: Path | None
    ) -> tuple[list[Any], list[str], Table]:
        """The labels of each frame, the models that found them, and the lineage if they are tracked."""
        tracked = "lineage" in self.outputs
        stored = Companion(self.outputs["labels"], self.image).labels(self.tiled) if self.reads_back else None
        labels, models = [], []
        for index, frame in enumerate(frames):
            given = {name: array for name, array in frame.given.items() if name != "parents"} | {"mask": frame.mask}
            found, model = (next(stored), "") if stored else self.method.label(frame.image, given, threads)
            found = spool(found, scratch / f"frame-{index}")[0] if scratch else _narrowed(found)
            labels.append(found)
            models.append(model)
        if not tracked:
            return labels, models, {}
        if stored:
            columns = np.genfromtxt(self.outputs["lineage"], int, delimiter=",", names=True, ndmin=1)
            return labels, models, {name: columns[name] for name in ("label", "parent")}
        tracks, lineage = skregion.track(labels, spacing=self.method.spacing)
        return list(tracks), models, lineage

    def _measure(self, frame: Frame, labels: Any, lineage: Table, threads: int | None) -> Table:
        table = tabulate(
            self.image, labels, frame.image, properties=self.properties, parents=frame.given.get("parents")
        )
        if self.method.kind == "class" and len(table["label"]):
            table = with_fractions(table, self.method.fractions(frame.image, frame.mask, threads))
        if lineage:
            table["parent"] = lineage["parent"][np.searchsorted(lineage["label"], table["label"])]
        return unit_last(table)

    def _why_excluded(self, frame: Frame) -> str:
        """Why a frame has no labels, if that is because none of its pixels count."""
        if included(self.method.select(frame.image), frame.mask).any():
            return ""
        marked = "transparent" if self.image._samples.alpha is not None else "nodata or masked in the file"
        mask = frame.given.get("mask")
        causes = {
            "NaN": np.isnan(self.method.select(frame.image)).any(axis=-1),
            marked: np.False_ if frame.valid is None else ~frame.valid,
            "0 in the --mask": np.False_ if mask is None else ~mask,
        }
        alone = [name for name, where in causes.items() if where.all()][:1]
        return f"every pixel is {' or '.join(alone or (name for name, where in causes.items() if where.any()))}"

    def _write(self, result: _Result, drafts: dict[str, Path]) -> None:
        labels, tables, calibration = result.labels, result.tables, self.image.calibration
        table = join_tables(tables, frame=range(len(tables))) if len(tables) > 1 else tables[0] if tables else {}
        if "labels" in drafts and self.as_polygons:
            write_polygons(drafts["labels"], with_geometry(labels, by_name(present(table), self.image), calibration))
        elif "labels" in drafts:
            write_labels(drafts["labels"], labels, calibration=calibration)
        if "table" in drafts:
            write_table(drafts["table"], by_number_and_name(table, self.image))
        if "lineage" in drafts:
            write_table(drafts["lineage"], result.lineage)
        if "rois" in drafts:
            write_rois(drafts["rois"], labels)
        if "overlay" in drafts:
            from ._overlay import write_overlay

            write_overlay(drafts["overlay"], result.first_image, labels[0], background=self.method.kind == "object")

    def _rows(self, result: _Result) -> dict[str, Rows]:
        frames, rows = range(len(result.labels)), {}
        files = [str(self.source)] * len(frames)
        if "summary" in self.ledgers:
            rows["summary"] = Rows.of(by_name(join_tables(result.tables, file=files, frame=frames), self.image))
        if "counts" in self.ledgers:
            rows["counts"] = Rows.of({"file": files, "frame": frames, "count": result.counts})
        return rows

    def _line(self, result: _Result, seconds: float) -> str:
        least, most = min(result.counts), max(result.counts)
        found = f"{least} to " * (least != most) + count(most, self.method.noun)
        found += f" in each of {len(result.counts)} frames" * (len(result.counts) > 1)
        models = " and ".join(dict.fromkeys(result.models))
        parts = [
            found,
            count(len(result.lineage["label"]), "track") if result.lineage else "",
            f"model {models}" if models else "",
            "in tiles" if self.tiled else "",
            "" if "labels" in self.missing else "labels kept",
            *dict.fromkeys(itertools.chain(self.image.notes, result.remarks)),
        ]
        return f"{self.source}: {', '.join(filter(None, parts))}, {seconds:.2f} s -> {self.outputs['labels']}"


class _Result(NamedTuple):
    """What a job finds. The lists have an entry for each frame, but for `tables` if none is wanted, and `remarks`."""

    labels: list[Any]
    counts: list[int]
    tables: list[Table]
    lineage: Table
    first_image: Any
    models: list[str]
    remarks: list[str]


def _narrowed(labels: Any) -> Any:
    return labels.astype(np.min_scalar_type(labels.max()))


def _count(labels: Any) -> int:
    """The number of labels that occur. Those of classes and of tracks leave gaps."""
    if isinstance(labels, np.ndarray):
        present = np.zeros(int(labels.max()) + 1, bool)
        present[labels] = True
        return int(present[1:].sum())
    import dask.array as da

    return int(np.count_nonzero(da.unique(da.asarray(labels)).compute()))
