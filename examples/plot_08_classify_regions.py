"""
From regions to a classifier
============================

Regions make better samples than pixels: there are few of them, and their statistics are nearly free of noise. Here
each cell of a mosaic is one of four materials, which differ in mean or only in deviation. One classifier learns them
from the region table, and another from single pixels.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier

import skregion
from skregion import datasets

MEANS, DEVIATIONS = np.array([100, 100, 120, 120]), np.array([8, 16, 8, 16])


def specimen(seed):
    rng = np.random.default_rng(seed)
    _, cells = datasets.mosaic((192, 192), n_regions=20, seed=rng)
    materials = rng.integers(4, size=cells.max() + 1)[cells]
    return rng.normal(MEANS[materials], DEVIATIONS[materials]), materials


def features(regions):
    return np.column_stack([regions["mean"], regions["deviation"]])


def majorities(labels, materials):
    return [np.bincount(materials[labels == label]).argmax() for label in range(1, labels.max() + 1)]


images, truths = zip(*map(specimen, range(6)), strict=True)
segmenter = skregion.StatisticalRegionSegmenter(model="gaussian").fit(list(images))
by_region = RandomForestClassifier(random_state=0).fit(
    np.vstack([features(regions) for regions in segmenter.regions_]),
    np.concatenate(list(map(majorities, segmenter.labels_, truths))),
)
by_pixel = QuadraticDiscriminantAnalysis().fit(np.reshape(images, (-1, 1)), np.ravel(truths))

# %%
# On a new specimen, row ``k`` of the table belongs to label ``k + 1``.

image, truth = specimen(6)
result = skregion.analyze(image, model=segmenter.model_)
answers = {
    "by region": by_region.predict(features(result.regions))[result.labels - 1],
    "by pixel": by_pixel.predict(image.reshape(-1, 1)).reshape(image.shape),
}

figure, axes = plt.subplots(1, 4, figsize=(12, 3.3), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
axes[0].imshow(image, cmap="gray")
axes[0].set_title("image")
panels = {"materials": truth} | {
    f"{name}: {np.mean(answer == truth):.0%} right": answer for name, answer in answers.items()
}
for ax, (title, materials) in zip(axes[1:], panels.items(), strict=True):
    ax.imshow(materials, vmin=0, vmax=3, interpolation="nearest")
    ax.set_title(title)
plt.show()
