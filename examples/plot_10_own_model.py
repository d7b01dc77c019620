"""
A model of one's own: angles
============================

Angles wrap around, so a Gaussian sees a region whose direction is near :math:`\\pm\\pi` as two values far apart. The
von Mises family is the right one. A model gives each pixel's statistics, which must add up, and the cost of their sums;
see :doc:`/models`.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import i0e, i1e

import skregion
from skregion import datasets, evaluation, plot

# %%
# With a known concentration :math:`\kappa`, the log likelihood of a direction :math:`\mu` is
# :math:`\kappa \sum \cos(\theta - \mu)` plus a term for each pixel. Its maximum is :math:`\kappa` times the length of
# the sum of the unit vectors. Their two components also serve as levels, in which the judge looks for a step.


class VonMises(skregion.models.Model):
    """Angles in radians, with one mean direction in each region."""

    dof = 1  # the direction
    correlation_area = 1.0  # pixels are independent
    levels = 2  # the cosine and the sine

    def __init__(self, concentration):
        self.settings = (concentration,)

    def statistics(self, values, coordinates):
        return [np.cos(values[0]), np.sin(values[0])]

    def stabilize(self, levels):
        mean_length = i1e(self.settings[0]) / i0e(self.settings[0])
        return levels / np.sqrt((1 - mean_length**2) / 2)  # the two components' average deviation

    @staticmethod
    def cost(stats, settings):  # stats[0] is the number of pixels
        return -settings[0] * np.hypot(stats[1], stats[2])


# %%
# The cost is compiled on first use, and gives the evidence for every border.

levels, truth = datasets.mosaic((160, 160), step=1, noise=0)
angles = np.random.default_rng(0).vonmises(np.pi + 0.9 * (levels - levels.min() - 1), 1.5)

figure, axes = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
figure.colorbar(axes[0].imshow(angles, cmap="twilight"), label="radians")
axes[0].set(title="angles", xticks=[], yticks=[])
for ax, (name, model) in zip(axes[1:], {"Gaussian": "gaussian", "von Mises": VonMises(1.5)}.items(), strict=True):
    labels = skregion.segment(angles, model=model)
    wrong = evaluation.misclassification(truth, labels)
    plot.borders(angles, labels, ax=ax).set_title(f"{name}: {wrong:.1%} of pixels wrong")
plt.show()
