"""Each family's evidence for two sets of pixels against one, compared with likelihoods from SciPy."""

import numpy as np
import pytest
import scipy.ndimage
from scipy import stats

from skregion import analyze

ROWS, COLUMNS = np.indices((96, 96))
LEFT = COLUMNS < 40


def evidence(model, image):
    """The cost of the whole image less those of its left and right parts."""
    values = np.moveaxis(np.atleast_3d(image), -1, 0).astype(float)
    planes = np.array(np.broadcast_arrays(np.ones(LEFT.shape), *model.statistics(values, np.ogrid[:96, :96])))
    return contrast(lambda part: -model.cost(planes[:, part].sum(1), np.array(model.settings, float)))


def contrast(log_likelihood):
    return log_likelihood(LEFT) + log_likelihood(~LEFT) - log_likelihood(LEFT | ~LEFT)


def gaussian(pixels):
    return stats.multivariate_normal(pixels.mean(0), np.cov(pixels.T, bias=True)).logpdf(pixels).sum()


@pytest.mark.parametrize("options", [{"model": "gaussian"}, {"as_published": True}], ids=str)
@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_gaussian(channels, options):
    rng = np.random.default_rng(channels)
    image = rng.normal(0.5 * LEFT[..., None], 1 + 0.1 * LEFT[..., None], (96, 96, channels))
    image = 50 + image @ rng.normal(size=(channels, channels))
    model = analyze(image, channel_axis=-1, **options).model
    assert evidence(model, image) == pytest.approx(contrast(lambda part: gaussian(image[part])), rel=0.03)
    assert model.dof == pytest.approx(channels * (channels + 3) / 2, rel=0.1)


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_spherical(channels):
    image = np.random.default_rng(channels).normal(0.5 * LEFT[..., None], 1 + 0.1 * LEFT[..., None], (96, 96, channels))

    def log_likelihood(part):
        residuals = image[part] - image[part].mean(0)
        return stats.norm.logpdf(residuals, scale=residuals.std()).sum()

    model = analyze(image, channel_axis=-1, model="spherical").model
    assert evidence(model, image) == pytest.approx(contrast(log_likelihood), rel=0.03)
    assert model.dof == pytest.approx(channels + 1, rel=0.1)


def test_gaussian_sees_a_change_of_correlation_alone():
    first, second = np.random.default_rng(0).normal(size=(2, 96, 96))
    image = np.dstack([first, 0.8 * second + np.where(LEFT, 0.6, -0.6) * first])
    result = analyze(image, model="gaussian")
    assert result.n_regions == 2
    assert np.mean((result.labels == 1) == LEFT) > 0.98


@pytest.mark.parametrize(("gain", "zero"), [(1, 0), (7, 100), (-0.01, 3)])
def test_poisson(gain, zero):
    counts = np.random.default_rng(0).poisson(np.where(LEFT, 2.0, 3.0))
    image = gain * counts + zero
    expected = contrast(lambda part: stats.poisson.logpmf(counts[part], counts[part].mean()).sum())
    assert evidence(analyze(image, model="poisson").model, image) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("looks", [1, 4])
@pytest.mark.parametrize(("gain", "zero"), [(1, 0), (-50, 1000)])
def test_gamma(looks, gain, zero):
    power = np.random.default_rng(0).gamma(looks, np.where(LEFT, 1.0, 2.0))
    image = gain * power + zero
    model = analyze(image, model="gamma").model
    expected = contrast(lambda part: stats.gamma.logpdf(power[part], looks, scale=power[part].mean() / looks).sum())
    assert model.looks == pytest.approx([looks], rel=0.15)
    assert evidence(model, image) == pytest.approx(expected, rel=0.1)


def test_sloping():
    image = np.random.default_rng(0).normal(np.where(LEFT, 0.05 * ROWS, 0.03 * COLUMNS))

    def plane(part):
        design = np.column_stack([np.ones(part.sum()), ROWS[part], COLUMNS[part]])
        residuals = image[part] - design @ np.linalg.lstsq(design, image[part])[0]
        return stats.norm.logpdf(residuals, scale=residuals.std()).sum()

    assert evidence(analyze(image, model="sloping").model, image) == pytest.approx(contrast(plane), rel=0.03)


def test_texture():
    streaks = scipy.ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), (0, 2))
    image = np.where(LEFT, streaks, streaks.T)
    padded, expected = np.pad(image, 4, mode="reflect"), 0.0
    for step in np.multiply.outer([1, 2, 4], [(0, 1), (1, 0), (1, 1), (1, -1)]).reshape(-1, 2):
        band = (np.roll(padded, step, (0, 1)) + np.roll(padded, -step, (0, 1)) - 2 * padded)[4:-4, 4:-4]
        expected += contrast(lambda part, x=band: stats.laplace.logpdf(x[part], scale=abs(x[part]).mean()).sum())
    # The energy that keeps flat patches finite takes a little off the evidence.
    assert evidence(analyze(image, model="texture").model, image) == pytest.approx(expected, rel=0.15)


def test_discriminability_is_the_papers_equations_2_and_3():
    image = np.random.default_rng(0).normal(4.0 * LEFT)
    result = analyze(image, as_published=True, init=LEFT, mask=COLUMNS != 0)
    (first, second), whole = (image[result.labels == label] for label in (1, 2)), image[result.labels > 0]
    ratio = whole.size * np.log(whole.var()) - first.size * np.log(first.var()) - second.size * np.log(second.var())
    assert result.borders["discriminability"] == pytest.approx([-ratio / 2], rel=0.01)
