"""
Following cells through a film
==============================

One fit treats all frames alike. :func:`skregion.track` then gives each nucleus one number for as long as it lives.
"""

import matplotlib.pyplot as plt
import numpy as np

import skregion

film, _, truth = skregion.datasets.film((144, 144), n_frames=16, crowding=0.15, cycle=20)
frames = skregion.ObjectSegmenter().fit(list(film)).predict(list(film))
tracks, lineage = skregion.track(frames)
found, true = (np.sum(np.bincount(table["parent"])[1:] == 2) for table in (lineage, truth))
print(f"{len(lineage['label'])} tracks, and {found} divisions of {true}")

# %%
# On the left are the paths, over the last frame. On the right each track is a line, and joins its mother's.

paths = np.full((len(tracks), tracks.max() + 1, 2), np.nan)
for time, frame in enumerate(tracks):
    table = skregion.measure(frame, film[time])
    paths[time, table["label"]] = np.column_stack([table["centroid-1"], table["centroid-0"]])

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
left.imshow(film[-1], cmap="gray")
left.plot(paths[..., 0], paths[..., 1])
left.set_axis_off()


def draw(label, row, reach):
    """Draw a track and its descendants."""
    start, end = lineage["start"][label - 1], lineage["end"][label - 1]
    right.plot([max(start - 0.5, 0), end + 0.5], [row, row], color=f"C{label % 10}")
    for daughter, side in zip(lineage["label"][lineage["parent"] == label], (-reach, reach), strict=False):
        right.plot([end + 0.5] * 2, [row, row + side], color="grey")
        draw(daughter, row + side, reach / 2)


for row, founder in enumerate(lineage["label"][lineage["parent"] == 0]):
    draw(founder, row, 0.25)
right.set(xlabel="frame", ylabel="family")
plt.show()
