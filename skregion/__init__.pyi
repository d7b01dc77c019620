from . import datasets, distributed, evaluation, io, models, plot
from ._answers import segment_classes, segment_objects
from ._estimators.batch import load_fit
from ._estimators.classes import ClassSegmenter
from ._estimators.classifier import RegionClassifier
from ._estimators.objects import ObjectSegmenter
from ._estimators.regions import StatisticalRegionSegmenter
from ._measure.grow import grow
from ._measure.table import measure
from ._measure.track import track
from ._result import Segmentation
from ._segment import analyze, segment

__version__: str
__all__ = [
    "ClassSegmenter",
    "ObjectSegmenter",
    "RegionClassifier",
    "Segmentation",
    "StatisticalRegionSegmenter",
    "analyze",
    "datasets",
    "distributed",
    "evaluation",
    "grow",
    "io",
    "load_fit",
    "measure",
    "models",
    "plot",
    "segment",
    "segment_classes",
    "segment_objects",
    "track",
]
