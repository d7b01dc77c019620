"""Films of another make than `skregion.datasets.film`, and the scores of a tracking."""

import numpy as np
from scipy.spatial import KDTree
from skimage.draw import ellipse


def shuffled(tracks, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([np.append(0, rng.permutation(tracks.max()) + 1)[frame] for frame in tracks])


def discs(
    seed, *, count=80, side=220, frames=16, radius=5, step=1.5, ballistic=0, mixed=0, drift=(0, 0), shake=0, swirl=0,
    dividing=0.02, daughter=0.75, apart=1.0, missed=0, aspect=1, variety=0.1, blank=(),
):  # fmt: skip
    """Discs or rods that divide at random, regrow, and are drawn over each other. Returns tracks and parents."""
    rng, margin = np.random.default_rng(seed), 40
    total = int(count * (1 + 2 * margin / side) ** 2)
    place, label = rng.uniform(-margin, side + margin, (total, 2)), np.arange(1, total + 1)
    full = radius * rng.lognormal(0, variety, total)
    size, angle = full.copy(), rng.uniform(-np.pi, np.pi, total)
    velocity, pace = rng.normal(0, ballistic, (total, 2)), np.where(rng.random(total) < mixed, 4, 1)
    parents, tracks = [0] * (total + 1), np.zeros((frames, side, side), int)
    for time, frame in enumerate(tracks):
        splits = (rng.random(len(label)) < dividing) & (size > 0.95 * full) & (time > 0)
        rows = np.repeat(np.arange(len(label)), 1 + splits)
        place, label, full, size, angle, velocity, pace = (
            x[rows] for x in (place, label, full, size, angle, velocity, pace)
        )
        born = np.flatnonzero(splits[rows])
        size = np.minimum(size * 1.04, full)
        size[born] *= daughter
        axis = np.column_stack([np.cos(angle), np.sin(angle)])
        place[born] += (axis * size[:, None] * apart * aspect**0.5)[born] * np.resize([1.1, -1.1], len(born))[:, None]
        parents += label[born].tolist()
        label[born] = len(parents) - len(born) + np.arange(len(born))
        turn = swirl * np.sin((place[:, ::-1] - side / 2) * 2 * np.pi / side) * [1, -1]
        place += velocity + turn + drift + rng.normal(0, shake, 2) + rng.normal(0, step, place.shape) * pace[:, None]
        place, angle = (place + margin) % (side + 2 * margin) - margin, angle + rng.normal(0, 0.1, len(angle))
        place = _parted(place, size + 0.5, 3 if time else 20)
        for k in np.flatnonzero((rng.random(len(label)) >= missed) & (time not in blank)):
            radii = size[k] * aspect**0.5, size[k] / aspect**0.5
            frame[ellipse(*place[k], *radii, shape=frame.shape, rotation=angle[k])] = label[k]
    return tracks, np.array(parents)


def boxed(seed, *, count=120, side=200, frames=12, radius=5, step=1.5, daughter=1.0):
    """Identical discs that stay in view. Daughters have this share of the radius, and regrow."""
    rng, pixels = np.random.default_rng(seed), np.indices((side, side)).reshape(2, -1).T
    place, size, label = rng.uniform(0, side, (count, 2)), np.full(count, radius * 1.0), np.arange(1, count + 1)
    parents, tracks = [0] * (count + 1), []
    for time in range(frames):
        for k in np.flatnonzero(rng.random(len(label)) < 0.02 * (time > 0)):
            angle = rng.uniform(0, np.pi)
            half = radius * daughter * np.array([np.cos(angle), np.sin(angle)])
            parents += [label[k]] * 2
            place[k], size[k], label[k] = place[k] - half, size[k] * daughter, len(parents) - 2
            place, size = np.vstack([place, place[k] + 2 * half]), np.append(size, size[k])
            label = np.append(label, label[k] + 1)
        place, size = place + rng.normal(0, step, place.shape), np.minimum(radius, size * 1.05)
        place = _parted(place, size, 3 if time else 30).clip(radius + 1, side - radius - 2)
        distance, near = KDTree(place).query(pixels)
        tracks.append(np.where(distance < size[near], label[near], 0).reshape(side, side))
    return np.array(tracks), np.array(parents)


def _parted(place, size, rounds):
    for _ in range(rounds):
        offset = place[:, None] - place
        distance = np.hypot(*offset.T) + 1e-9
        place = place + (offset * ((size + size[:, None] - distance).clip(0) / distance)[..., None]).sum(1) / 3
    return place


def score(tracks, lineage, truth, parents):
    """(right, true, found) for links and for divisions. `parents` are the true ones, by label."""

    def events(labels, parent_of):
        seen = {}
        for time, (frame, true) in enumerate(zip(labels, truth, strict=True)):
            numbers, pixels = np.unique(frame, return_index=True)
            for number, pixel in zip(numbers[numbers > 0], pixels[numbers > 0], strict=True):
                seen.setdefault(number, []).append((time, true.flat[pixel]))
        links = {pair for each in seen.values() for pair in zip(each, each[1:], strict=False)}  # noqa: RUF007
        families = {}
        for number, each in seen.items():
            if parent_of[number] in seen:
                families.setdefault(seen[parent_of[number]][-1], []).append(each[0])
        return links, {(mother, frozenset(born)) for mother, born in families.items() if len(born) == 2}

    # What was out of sight for over two frames, as behind the edge, is nothing that a tracker could know.
    links, divisions = events(truth, parents)
    links = {(a, b) for a, b in links if b[0] - a[0] <= 3}
    divisions = {(mother, born) for mother, born in divisions if max(born)[0] - mother[0] <= 3}
    found = events(tracks, np.append(0, lineage["parent"]))
    return np.array([[len(a & b), len(a), len(b)] for a, b in zip((links, divisions), found, strict=True)])
