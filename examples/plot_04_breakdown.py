"""
Breakdown under noise (Figure 5)
================================

Shapes 32 units from their background are segmented under rising noise. As in the paper, each baseline is tuned on each
image against the criterion, with the truth in hand; skregion is given nothing. The criterion and the scene are
reconstructions (see :doc:`/evaluation`), and :doc:`/results` has the sweep over more images.
"""

from functools import partial

import matplotlib.pyplot as plt

import skregion
from skregion import datasets, evaluation, plot

noise = [4, 8, 16, 32, 48, 64]
images, truths = zip(*(datasets.shapes(noise=level) for level in noise), strict=True)
baselines = ["felzenszwalb", "slic+merge", "split_and_merge"]
methods = {name: name for name in ["skregion", *baselines]}
methods["as published"] = partial(skregion.segment, as_published=True)

rows = evaluation.compare(images, truths, methods=methods, progress=False)
plot.score_against_noise(rows, noise).set_xlabel("deviation of the noise")

# %%
# The answers where the noise is as strong as the step, each baseline at its best settings:

index = noise.index(32)
image = images[index]
answers = {"skregion": skregion.segment(image)}
for row in rows:
    if row["image"] == index and row["method"] in baselines:
        answers[row["method"]] = evaluation.BASELINES[row["method"]].function(image, **row["settings"])

figure, axes = plt.subplots(1, 4, figsize=(12, 3.3), layout="constrained")
for ax, (title, labels) in zip(axes, answers.items(), strict=True):
    plot.borders(image, labels, ax=ax).set_title(title)
plt.show()
