"""
A disc too faint to see (Figures 3 and 4)
=========================================

The disc is 4 units darker than its background, in noise of deviation 32. No pixel says much, but three thousand
together do.
"""

import matplotlib.pyplot as plt
import numpy as np

import skregion
from skregion import datasets, plot

image, truth = datasets.faint_disc()
answers = {
    "truth": truth,
    "as published": skregion.segment(image, as_published=True),
    "default": skregion.segment(image),
}
figure, axes = plt.subplots(1, 3, figsize=(9, 3.3), layout="constrained")
for ax, (title, labels) in zip(axes, answers.items(), strict=True):
    plot.borders(image, labels, ax=ax).set_title(title)

# %%
# One image can be lucky, so count over many. The disc is *found* if some region's intersection with it is at least
# half of their union. An image that is merely *split* may be split anywhere: at a step of 0 that is a false alarm.


def is_found(labels):
    disc = truth == 2
    common = np.bincount(labels[disc], minlength=labels.max() + 1)
    return np.max(common / (np.bincount(labels.ravel()) + disc.sum() - common)) >= 0.5


steps = [0, 1, 2, 3, 4, 5, 6, 8]
figure, ax = plt.subplots(layout="constrained")
for name, as_published, color in [("default", False, "black"), ("as published", True, "C0")]:
    runs = [
        [
            skregion.segment(datasets.faint_disc(step=step, seed=seed)[0], as_published=as_published)
            for seed in range(30)
        ]
        for step in steps
    ]
    ax.plot(
        steps,
        [np.mean([is_found(labels) for labels in run]) for run in runs],
        "o-",
        color=color,
        label=f"{name}: found",
    )
    ax.plot(
        steps, [np.mean([labels.max() > 1 for labels in run]) for run in runs], ":", color=color, label=f"{name}: split"
    )
ax.set(xlabel="step, in noise of deviation 32", ylabel="share of images")
ax.legend(frameon=False)
plt.show()
