"""How a frame's pixels become labels: as regions, objects or classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

import skregion

from ._inputs import with_channels


@dataclass(frozen=True)
class Method:
    """The options that decide the labels, in one image's own channels and pixels."""

    kind: str  #: "region", "object" or "class"
    channels: list[int]
    spacing: tuple[float, ...] | None
    min_size: int | None
    keywords: dict[str, Any]  #: more for `skregion.segment`, or for the estimator
    probability: float | None = None
    grow: list[int] | None = None  #: the channels that show the cells

    def select(self, image: Any, channels: list[int] | None = None) -> Any:
        """Return the channels of a frame that are segmented."""
        channels = channels or self.channels
        return image if channels == list(range(image.shape[-1])) else image[..., channels]

    def label(self, image: Any, given: dict[str, Any], threads: int | None) -> tuple[Any, str]:
        """Label a frame with its mask and so on as `given`. Also return the name of the model. Dask stays lazy."""
        keywords = {**with_channels(self.select(image)), **given, **self.keywords, "spacing": self.spacing}
        if not isinstance(image, np.ndarray):
            labels = skregion.distributed.segment(**keywords, min_size=self.min_size)
            return labels, self.keywords.get("model", "auto")
        n_classes = keywords.pop("n_classes", None)
        result = skregion.analyze(**keywords, min_size=None if self.kind == "object" else self.min_size, n_jobs=threads)
        labels = result.labels if self.probability is None else result.cut(probability=self.probability)
        if self.kind == "object" and result.n_regions:
            labels = result.objects(min_size=self.min_size)
        elif self.kind == "class" and result.n_regions:
            labels = result.classes(n_classes)
        if self.grow:
            cytoplasm = with_channels(self.select(image, self.grow))
            labels = skregion.grow(labels, **cytoplasm, mask=given["mask"], spacing=self.spacing)
        return labels, result.model.name
