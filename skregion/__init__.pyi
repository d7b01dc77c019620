from . import datasets, distributed, evaluation, io, models, plot
from ._estimator import StatisticalRegionSegmenter
from ._measure import measure
from ._result import Segmentation
from ._segment import analyze, segment

__version__: str
__all__ = [
    "Segmentation",
    "StatisticalRegionSegmenter",
    "analyze",
    "datasets",
    "distributed",
    "evaluation",
    "io",
    "measure",
    "models",
    "plot",
    "segment",
]
