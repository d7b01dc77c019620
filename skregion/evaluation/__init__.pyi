from ._baselines import BASELINES, Tuned
from ._compare import compare
from ._metrics import (
    boundary_f,
    covering,
    misclassification,
    object_f1,
    rand_error,
    size_boundary_error,
    variation_of_information,
)
from ._split_and_merge import split_and_merge

__all__ = [
    "BASELINES",
    "Tuned",
    "boundary_f",
    "compare",
    "covering",
    "misclassification",
    "object_f1",
    "rand_error",
    "size_boundary_error",
    "split_and_merge",
    "variation_of_information",
]
