"""
Beside scikit-image on real pictures
====================================

These pictures have no true labels, so judge by eye. Each method has one setting for all four: skregion its defaults,
``felzenszwalb`` a scale that gives regions rather than superpixels, and ``slic``, which is meant to
oversegment, a hundred superpixels. Tuning on each picture would improve the last two.
"""

import matplotlib.pyplot as plt
import skimage
from skimage.segmentation import felzenszwalb, slic

import skregion
from skregion import plot

pictures = [skimage.data.coins(), skimage.data.cell()[160:], skimage.data.camera(), skimage.data.coffee()]

heights = [picture.shape[0] / picture.shape[1] for picture in pictures]
figure, grid = plt.subplots(4, 3, figsize=(11, 13.4), height_ratios=heights, layout="constrained")
for picture, axes in zip(pictures, grid, strict=True):
    style = {"channel_axis": -1} if picture.ndim == 3 else {"channel_axis": None, "compactness": 0.1}
    answers = {
        "skregion": skregion.segment(picture),
        "felzenszwalb": felzenszwalb(picture, scale=500, min_size=100),
        "slic": slic(picture, n_segments=100, sigma=1, **style),
    }
    for ax, (name, answer) in zip(axes, answers.items(), strict=True):
        plot.borders(picture, answer, color="cyan", linewidth=0.7, ax=ax).set_title(
            f"{name}: {len(set(answer.flat))} regions"
        )
plt.show()
