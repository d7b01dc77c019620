from . import datasets, distributed, evaluation, io, models, plot
from ._classifier import RegionClassifier
from ._estimator import StatisticalRegionSegmenter
from ._measure import measure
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
    "io",
    "measure",
    "models",
    "plot",
    "segment",
]
