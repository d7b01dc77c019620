"""How a frame's pixels become labels: as regions, objects or classes."""

import argparse
import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import skregion

from ..io import ImageFile
from ._arguments import REGION_KEYWORDS
from ._inputs import channel_numbers, included, with_channels


@dataclass(frozen=True)
class Method:
    """The options that decide the labels, in one image's own channels and pixels."""

    kind: str  #: "region", "object" or "class"
    channels: list[int]
    spacing: tuple[float, ...] | None
    keywords: dict[str, Any]  #: more for `skregion.segment`, or for the estimator
    probability: float | None
    grow: list[int] | None  #: the channels that show the cells
    fit: Any = None  #: the batch's fitted estimator

    @classmethod
    def of(cls, options: argparse.Namespace, image: ImageFile) -> Method:
        """Apply the options to an image's header."""
        grow = channel_numbers(image, options.grow) if options.grow else None
        everything = list(range(image.n_channels))
        others = [channel for channel in everything if channel not in (grow or ())]
        channels = channel_numbers(image, options.channel) if options.channel else others or everything
        keywords = {name: getattr(options, name) for name in REGION_KEYWORDS if options.kind == "region"}
        if options.classes and not options.examples:
            keywords["n_classes"] = options.classes
        axes, ground = image.spatial_axes, image.calibration.on_ground(image.shape)
        if options.min_size:
            pixel = image.calibration.pixel_area(axes, *[(n - 1) / 2 for n in image.shape[-2:]])
            least = options.min_size.in_pixels("--min-size", len(axes), pixel, ground.unit)
            keywords["min_size"] = max(1, math.ceil(least))
        if options.diameter:
            steps = ground.steps(axes)
            keywords["diameter"] = options.diameter.in_pixels("--diameter", 1, steps and min(steps), ground.unit)
        keywords = {name: value for name, value in keywords.items() if value is not None}
        return cls(options.kind, channels, options.spacing or image.spacing, keywords, options.probability, grow)

    @property
    def noun(self) -> str:
        """What a label stands for: its `kind`, or a "cell" that was grown."""
        return "cell" if self.grow else self.kind

    def select(self, image: Any, channels: list[int] | None = None) -> Any:
        """Return those of a frame's channels that are segmented, or else `channels`."""
        channels = channels or self.channels
        return image if channels == list(range(image.shape[-1])) else image[..., channels]

    def estimator(self, channel_axis: int | None, threads: int | None) -> Any:
        """Return the fit, or else a new estimator, with this image's settings."""
        new = skregion.ObjectSegmenter if self.kind == "object" else skregion.ClassSegmenter
        estimator = copy.copy(self.fit) if self.fit else new()
        return estimator.set_params(**self.keywords, spacing=self.spacing, channel_axis=channel_axis, n_jobs=threads)

    def label(self, image: Any, given: dict[str, Any], threads: int | None) -> tuple[Any, str]:
        """Label a frame with its mask and so on as `given`, and name the model of its regions. Dask stays lazy."""
        pixels = with_channels(self.select(image))
        if self.kind == "region":
            return self._regions({**pixels, **given, **self.keywords, "spacing": self.spacing}, threads)
        if not self.fit:  # the batch had no frame to fit: this one too is wholly excluded, or has an infinity
            if included(self.select(image), given["mask"]).any():
                raise ValueError("it has infinite values; set them to NaN, or leave them out with --mask")
            return np.zeros_like(image[..., 0], np.uint8), ""
        labels = self.estimator(pixels["channel_axis"], threads).predict(pixels["image"], **given)
        if self.grow:
            cytoplasm = with_channels(self.select(image, self.grow))
            labels = skregion.grow(labels, **cytoplasm, mask=given["mask"], spacing=self.spacing)
        return labels, ""

    def _regions(self, keywords: dict[str, Any], threads: int | None) -> tuple[Any, str]:
        if not isinstance(keywords["image"], np.ndarray):
            return skregion.distributed.segment(**keywords), keywords.get("model", "auto")
        result = skregion.analyze(**keywords, n_jobs=threads)
        labels = result.labels if self.probability is None else result.cut(probability=self.probability)
        return labels, result.model.name

    def fractions(self, image: Any, mask: Any, threads: int | None) -> dict[str, Any]:
        """Return a row for each of the fit's classes: its label, its name if it has one, and its share of a frame."""
        pixels = with_channels(self.select(image))
        table = self.estimator(pixels["channel_axis"], threads).fractions(pixels["image"], mask=mask)
        names = self.fit.class_names_
        named = {"class": np.array(names, object)} if names else {}
        return {name: table[name] for name in ("label", "fraction", "fraction_error")} | named
