"""
A map from a few strokes
========================

Regions make better samples than pixels, since their statistics are nearly free of noise. Here each cell of a mosaic is
one of four materials, which differ in mean or only in deviation. Two short strokes in each material train a random
forest: once on regions, and once on single pixels.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import RandomForestClassifier

import skregion

MEANS, DEVIATIONS = np.array([100, 100, 120, 120]), np.array([8, 16, 8, 16])

rng = np.random.default_rng(0)
_, cells = skregion.datasets.mosaic((192, 192), n_regions=20)
materials = cells % 4 + 1
image = rng.normal(MEANS[materials - 1], DEVIATIONS[materials - 1])

# %%
# Strokes are an integer image that is 0 where nothing is said. These cross each material's two largest cells.

strokes, table = np.zeros_like(materials), skregion.measure(cells, materials)
for material in range(1, 5):
    for row in np.argsort(table["size"] * (table["mean"] == material))[-2:]:
        y, x = round(table["centroid-0"][row]), round(table["centroid-1"][row])
        strokes[y, x - 12 : x + 13] = material

by_region = skregion.RegionClassifier().fit(image, strokes)
by_pixel = RandomForestClassifier(random_state=0).fit(image[strokes > 0, None], strokes[strokes > 0])
answers = {
    "by region": by_region.predict(image),
    "by pixel": by_pixel.predict(image.reshape(-1, 1)).reshape(image.shape),
}

figure, axes = plt.subplots(1, 4, figsize=(12, 3.3), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
axes[0].imshow(image, cmap="gray")
axes[0].scatter(*np.nonzero(strokes)[::-1], c=strokes[strokes > 0], s=8, vmin=1, vmax=4)
axes[0].set_title("image and strokes")
panels = {"materials": materials} | {
    f"{name}: {np.mean(answer == materials):.0%} right": answer for name, answer in answers.items()
}
for ax, (title, classes) in zip(axes[1:], panels.items(), strict=True):
    ax.imshow(classes, vmin=1, vmax=4, interpolation="nearest")
    ax.set_title(title)
plt.show()
