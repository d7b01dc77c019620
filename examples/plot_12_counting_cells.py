"""
Counting cells
==============

:func:`skregion.segment_objects` finds the nuclei, and parts those that touch. They differ in brightness, and are
counted photon by photon.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage as ndi

import skregion
from skregion import plot

rng = np.random.default_rng(0)
centres = np.empty((0, 2))
while len(centres) < 60:
    centre = rng.uniform(12, 244, 2)
    if (np.linalg.norm(centres - centre, axis=1) > 17).all():
        centres = np.vstack([centres, centre])
distances = np.linalg.norm(np.indices((256, 256)).T[:, :, None] - centres, axis=-1)
light = rng.uniform(8, 30, len(centres))[distances.argmin(-1)] * (distances.min(-1) < 10)
image = rng.poisson(2 + ndi.gaussian_filter(light, 1))

nuclei = skregion.segment_objects(image)
print(f"{nuclei.max()} of {len(centres)} nuclei, in {ndi.label(nuclei)[1]} clumps")

# %%
# :func:`skregion.measure` makes a table of them. Those that the frame cuts are left out of the histogram.

table = skregion.measure(nuclei, image, spacing=(0.5, 0.5))
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
plot.borders(image, nuclei, ax=left)
right.hist(table["area"][~table["touches_frame"]], bins=15)
right.set(xlabel="area (µm²)", ylabel="nuclei")
plt.show()
