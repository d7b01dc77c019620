"""
Phase by phase (Figures 1 and 2)
================================

The paper's first image is a disc 15 units above its background, in noise of deviation 9. With ``history=True``,
:func:`skregion.analyze` keeps the regions after each phase. First, by the paper's rules alone:
"""

import matplotlib.pyplot as plt

import skregion
from skregion import datasets, evaluation, plot

image, truth = datasets.disc()
published = skregion.analyze(image, as_published=True, history=True)
plot.phases(image, published, columns=3)
print(f"pixels wrong: {evaluation.misclassification(truth, published.labels):.2%}")

# %%
# The default seeds from the basins of the gradient, and the judge merges those. Creeping and merging then place what is
# faint, the judge looks again, and the border is refined. See :doc:`/how_it_works`.

default = skregion.analyze(image, history=True)
plot.phases(image, default, columns=3)
print(f"pixels wrong: {evaluation.misclassification(truth, default.labels):.2%}")
plt.show()
