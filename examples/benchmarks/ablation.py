"""Switch off each phase, rule and group of features of the default recipe in turn, and see what that changes."""

import contextlib
import time
from functools import partial
from unittest import mock

import numpy as np
import scipy.ndimage
import tables

import skregion
from skregion import datasets, evaluation
from skregion._noise import measure
from skregion._regions.engine import basins, configuration
from skregion._regions.judge import verdict
from skregion._regions.judge.features import NAMES
from skregion._regions.judge.network import Network, shipped
from skregion._regions.pipeline import default, faint, final_merge, problem
from skregion.models import _choice

SEEDS = range(20)
#: The judge is fitted to the simulator's seeds from 0 up, and never gets this far.
SIMULATED = range(2_000_000, 2_000_080)
SHAPE = (128, 128)
#: Added to the share of misplaced pixels in each flat scene, so that a ratio exists where there are none.
LEAST_ERROR = 1e-3
#: Flat regions in the noise of several instruments, whose borders can all be found.
FLAT = (
    datasets.disc,
    partial(datasets.mosaic, (192, 192), step=10),
    partial(datasets.mosaic, (192, 192), step=5),
    datasets.blobs,
    datasets.speckle,
    datasets.correlated,
    datasets.blurred,
    datasets.shaded,
)
#: Images with nothing in them.
EMPTY = (
    lambda rng: rng.normal(size=SHAPE),
    lambda rng: scipy.ndimage.gaussian_filter(rng.normal(size=SHAPE), 2.5, mode="wrap"),
    lambda rng: rng.normal(rng.normal(0, 0.7, (SHAPE[0], 1)), 1, SHAPE),
)


def returning(value):
    return lambda *_: value


def without_features(*words):
    """Hold the features that have one of these words in the middle of their range. The network is not fitted again."""
    network, hidden = shipped(), [any(word in name for word in words) for name in NAMES]

    def log_odds(self, features, original=Network.log_odds):
        features[hidden] = (network.lowest + network.highest)[hidden] / 2
        return original(self, features)

    return [(Network, "log_odds", log_odds)]


#: What is replaced to switch each part off: an object, the name of an attribute, and its new value.
PARTS = {
    "nothing": [],
    "the choice of model": [(_choice, "LEAST_SKEWNESS", np.inf), (_choice, "_is_busy", returning(False))],
    "taking out shading": [(measure, "fit_shading", returning(None))],
    "merging basins before the judge": [(basins, "ROUNDS", 0)],
    "the judge's memory": [(verdict, "REMEMBERED", dict.fromkeys(verdict.Stage, 0.0))],
    "the noise's correlation": [(problem, "with_correlation", lambda noise, *_: noise)],
    "the bound on the correlation": [(faint, "most_correlation", returning(np.inf))],
    "settling clear borders": [(configuration.Configuration, "creep_pixels", returning(None))],
    "creeping and merging": [(faint, "creep_and_merge", returning(None))],
    "their second round": [(faint, "ROUNDS", faint.ROUNDS[:1])],
    "keeping them to calm regions": [(faint, "ROUGHEST", np.inf)],
    "keeping them off clear edges": [(faint, "CLEAR", 0.0)],
    "refinement": [(configuration.Configuration, "refine", returning(None))],
    "cutting necks": [(default, "neck_radius", returning(0))],
    "the last judging": [(final_merge, "needed_odds", returning(1e-12))],
    "the test for stripes": [(final_merge, "_beyond_stripes", returning(None))],
    "features: the profile": without_features("at depth"),
    "features: slopes": without_features("slope"),
    "features: mottling and grain": without_features("mottling", "grain", "patches"),
    "features: shapes": without_features("thickness", "sprawl", "straightness"),
    "features: other borders": without_features("other borders", "peak", "neighbours"),
}


def errors(scenes):
    """The share of pixels that are misplaced in each scene."""
    found = (skregion.segment(image, channel_axis=-1 if image.ndim > truth.ndim else None) for image, truth in scenes)
    return np.array([evaluation.misclassification(truth, x) for (_, truth), x in zip(scenes, found, strict=True)])


def table():
    flat = [make(seed=seed) for make in FLAT for seed in SEEDS]
    simulated = [datasets.simulate(SHAPE, channels=1 + 2 * (seed % 2), seed=seed) for seed in SIMULATED]
    empty = [make(np.random.default_rng(seed)) for make in EMPTY for seed in SEEDS]
    errors(flat[:: len(SEEDS)] + simulated)  # compile
    rows, usual = [], None
    for name, patches in PARTS.items():
        with contextlib.ExitStack() as stack:
            for patch in patches:
                stack.enter_context(mock.patch.object(*patch))
            start = time.process_time()
            of_flat, of_simulated = errors(flat) + LEAST_ERROR, errors(simulated).mean()
            seconds = time.process_time() - start
            split = sum(skregion.segment(image).max() > 1 for image in empty)
        usual = usual or (of_flat, of_simulated, seconds)
        rows.append(
            {
                "switched off": name,
                "error, flat scenes": f"{np.exp(np.log(of_flat / usual[0]).mean()):.2f}",
                "error, simulated scenes": f"{of_simulated / usual[1]:.2f}",
                f"empty images split, of {len(empty)}": split,
                "time": f"{seconds / usual[2]:.2f}",
            }
        )
    tables.write("ablation", rows)


if __name__ == "__main__":
    table()
