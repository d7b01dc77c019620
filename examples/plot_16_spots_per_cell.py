"""
Spots per cell
==============

Find the nuclei, grow a cell round each with :func:`skregion.grow`, and count the spots by the cell that holds them.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage as ndi

import skregion
from skregion import plot

stains, _, truth = skregion.datasets.stained_cells(radius=24)
rng = np.random.default_rng(0)
rates = np.append(0, rng.uniform(0, 0.004, truth.max()))  # for each pixel; some cells make more than others
molecules = rng.random(truth.shape) < rates[truth]
probe = rng.poisson(4 + 600 * ndi.gaussian_filter(molecules * 1.0, 1.3))

nuclei = skregion.segment_objects(stains[..., 0])
cells = skregion.grow(nuclei, stains[..., 2])  # the membrane; channel 1, the cytoplasm, serves too
spots = skregion.segment_objects(probe)

# %%
# With ``parents``, :func:`skregion.measure` says in which cell each spot lies. 0 is outside any.

table = skregion.measure(spots, probe, parents=cells)
counts = np.bincount(table["parent"], minlength=cells.max() + 1)
print(f"{counts[1:].sum()} spots in {cells.max()} cells, and {counts[0]} outside; there are {molecules.sum()}")

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
plot.borders(stains[..., 2] + stains[..., 0], cells, ax=left)
plot.borders(probe, spots, ax=middle)
figure.colorbar(right.imshow(np.ma.masked_where(cells == 0, counts[cells])), label="spots")
right.set_axis_off()
plt.show()
