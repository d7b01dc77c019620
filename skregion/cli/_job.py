"""One input, from its pixels to its outputs."""

from __future__ import annotations

import contextlib
import itertools
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import skregion

from ..io import ImageFile, write_labels, write_table
from ..io._write import spool, staged
from ._inputs import label_frames, mask_frames
from ._messages import count
from ._table import join_frames, tiled_regions


@dataclass(frozen=True)
class Job:
    """An input whose header has been checked, and whose outputs have been named."""

    source: Path
    image: ImageFile
    mask: ImageFile | None
    init: ImageFile | None
    keywords: dict[str, Any]
    tiled: bool
    labels: Path
    table: Path | None
    overlay: Path | None
    overwrite: bool

    @property
    def outputs(self) -> list[Path]:
        """The files that `run` writes."""
        return [path for path in (self.labels, self.table, self.overlay) if path]

    def run(self, threads: int | None) -> str:
        """Segment each frame, write all the outputs or none, and return a line that sums it up."""
        if self.overlay:
            from ._overlay import write_overlay  # needs matplotlib, whose absence should show before the work is done
        start = time.perf_counter()
        masks = mask_frames(self.mask, self.tiled) if self.mask else itertools.repeat(None)
        inits = label_frames(self.init, self.tiled) if self.init else itertools.repeat(None)
        frames, counts, models, tables = [], [], [], []
        with contextlib.ExitStack() as stack:
            drafts = {path: stack.enter_context(staged(path, self.overwrite)) for path in self.outputs}
            for index, (image, valid) in enumerate(self.image.frames(lazy=self.tiled)):
                mask = next(masks)
                mask = valid if mask is None else mask if valid is None else mask & valid
                grey = image.shape[-1] == 1
                pixels = image[..., 0] if grey else image
                keywords = {**self.keywords, "channel_axis": None if grey else -1, "mask": mask, "init": next(inits)}
                if self.tiled:
                    scratch = drafts[self.labels].with_name(f"frame-{index}")
                    labels, n_regions = spool(skregion.distributed.segment(pixels, **keywords), scratch)
                    models.append(f"{keywords.get('model', 'auto')}, in tiles")
                    tables.append(tiled_regions(image, labels) if self.table else {})
                else:
                    result = skregion.analyze(pixels, **keywords, n_jobs=threads)
                    labels, n_regions = result.labels.astype(np.min_scalar_type(result.n_regions)), result.n_regions
                    models.append(result.model.name)
                    tables.append(result.regions if self.table else {})
                    del result
                frames.append(labels)
                counts.append(n_regions)
                if self.overlay and index == 0:
                    write_overlay(drafts[self.overlay], image, labels)
            write_labels(drafts[self.labels], frames, calibration=self.image.calibration)
            if self.table:
                write_table(drafts[self.table], join_frames(tables))
        regions = count(counts[0], "region") if len(set(counts)) == 1 else f"{min(counts)} to {max(counts)} regions"
        regions += f" in each of {len(frames)} frames" * (len(frames) > 1)
        model = " and ".join(dict.fromkeys(models))
        return f"{self.source}: {regions}, model {model}, {time.perf_counter() - start:.2f} s -> {self.labels}"
