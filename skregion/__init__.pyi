from . import datasets, distributed, evaluation, io, models, plot
from ._estimators.classifier import RegionClassifier
from ._estimators.regions import StatisticalRegionSegmenter
from ._measure.grow import grow
from ._measure.table import measure
from ._measure.track import track
from ._result import Segmentation
from ._segment import analyze, segment

__version__: str
__all__ = [
    "RegionClassifier",
    "Segmentation",
    "StatisticalRegionSegmenter",
    "analyze",
    "datasets",
    "distributed",
    "evaluation",
    "grow",
    "io",
    "measure",
    "models",
    "plot",
    "segment",
    "track",
]
