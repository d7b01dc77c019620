"""Families that a user adds through `Model`."""

import math

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skregion import analyze, datasets, segment
from skregion.models import FAMILIES, Model
from tests import naive

IMAGE, TRUTH = datasets.mosaic((80, 80), n_regions=5)


class Rebuilt(Model):
    """The Gaussian family for grey images, from its documentation."""

    levels = 1

    def fit(self, noise):
        fitted = Rebuilt()
        fitted.noise, fitted.settings, fitted.dof = noise, [noise.floor], 1 + 1 / (1 + noise.floor)
        return fitted

    def statistics(self, values, coordinates):
        (white,) = self.noise.standardize(values, coordinates)
        return [white, white**2]

    @staticmethod
    def cost(stats, settings):
        n, total, squares = stats
        m = n * (1 + settings[0]) + 2
        return m / 2 * math.log((squares - total**2 / n + m - n) / m)


class Angles(Model):
    """The von Mises family with a known concentration."""

    dof = 1
    correlation_area = 1.0

    def __init__(self, concentration):
        self.settings = [concentration]

    def statistics(self, values, coordinates):
        return [np.cos(values[0]), np.sin(values[0])]

    @staticmethod
    def cost(stats, settings):
        return -settings[0] * math.hypot(stats[1], stats[2])


def family(weight):
    class Means(Model):
        dof = 1

        def statistics(self, values, coordinates):
            return [values[0] / 10]

        @staticmethod
        def cost(stats, settings):
            return -weight * stats[1] ** 2 / stats[0]

    return Means


def test_a_built_in_family_rebuilt():
    ours, theirs = analyze(IMAGE, model=Rebuilt()), analyze(IMAGE, model="gaussian")
    assert_array_equal(ours.labels, theirs.labels)
    assert_allclose(ours.borders["discriminability"], theirs.borders["discriminability"])
    assert ours.model.name == "rebuilt"


def test_angles_that_wrap_around():
    image = np.random.default_rng(0).vonmises(np.pi + 1.2 * (TRUTH - 1), 4)
    labels = segment(image, model=Angles(4))
    assert labels.max() == 5
    assert naive.disagreement(labels, TRUTH) < 0.02
    assert segment(image, model=Angles(1e-4)).max() == 1


def test_two_classes_of_one_name_each_run_their_own_cost():
    seeing, blind = family(0.5), family(0.0)
    assert [segment(IMAGE, model=model()).max() for model in (seeing, blind, seeing)] == [5, 1, 5]


@pytest.mark.parametrize("name", FAMILIES)
def test_an_object_does_what_its_name_does_and_is_left_unfitted(name):
    model = FAMILIES[name]()
    result = analyze(IMAGE, model=model)
    assert_array_equal(result.labels, segment(IMAGE, model=name))
    assert (result.model.name, vars(model)) == (name, {})
    assert_array_equal(segment(5 - 9 * IMAGE.T, model=result.model), segment(5 - 9 * IMAGE.T, model=name))


def test_statistics_that_are_not_finite_are_refused():
    class Broken(Angles):
        def statistics(self, values, coordinates):
            return [np.where(values[0] > IMAGE.mean(), np.nan, 1), values[0]]

    with pytest.raises(ValueError, match=r"Broken.*not finite"):
        segment(IMAGE, model=Broken(1))


def test_a_cost_that_is_compiled_already():
    class Exponential(Model):
        dof = 1
        cost = staticmethod(numba.njit(lambda stats, settings: stats[0] * np.log(stats[1] / stats[0])))

        def statistics(self, values, coordinates):
            return [values[0]]

    image = np.random.default_rng(0).exponential(np.repeat([1.0, 4.0], 32), (64, 64))
    assert segment(image, model=Exponential()).max() == 2
