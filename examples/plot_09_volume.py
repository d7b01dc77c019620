"""
A volume, with a mask
=====================

A volume is segmented whole, so evidence is pooled across slices. This one is a cylindrical core whose slices lie twice
as far apart as its pixels. ``mask`` excludes what is outside, and ``spacing`` weights the faces of borders.
"""

import matplotlib.pyplot as plt
import numpy as np

import skregion
from skregion import datasets, evaluation, plot

volume, truth = (array[::2] for array in datasets.mosaic((96, 96, 96), n_regions=16, step=12, noise=10))
rows, columns = np.ogrid[:96, :96]
core = np.broadcast_to(np.hypot(rows - 47.5, columns - 47.5) < 46, volume.shape)

result = skregion.analyze(volume, mask=core, spacing=(2, 1, 1))
print(result)
print(f"voxels wrong: {evaluation.misclassification(truth, result.labels, mask=core):.2%}")

plot.slices(np.where(core, volume, np.nan), result, spacing=(2, 1, 1))
plt.show()
