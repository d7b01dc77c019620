import dask.array as da
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from skimage.draw import disk

from skregion import datasets, track
from tests.films import boxed, discs, score, shuffled


def drawn(*frames, radius=5):
    """Each frame is a list of (row, column) or (row, column, radius). A disc's label is its place in the list."""
    film = np.zeros((len(frames), 120, 160), int)
    for frame, centres in zip(film, frames, strict=True):
        for label, (y, x, *own) in enumerate(centres, 1):
            frame[disk((y, x), *(own or [radius]), shape=frame.shape)] = label
    return film


def rows(lineage):
    return np.transpose([lineage[name] for name in ("label", "start", "end", "parent")]).tolist()


def assert_shares(counts, links, divisions):
    right, true, found = np.sum(counts, axis=0).T
    assert true[1] > 40
    assert (right / np.maximum(true, found) >= [links, divisions]).all(), (right, true, found)


@pytest.mark.parametrize("options", [{"crowding": 0.55}, {"missed": 0.03, "drift": 4}, {"radius": 4, "speed": 1}])
def test_crowded_dividing_nuclei(options):
    counts = []
    for seed in range(10, 14):
        _, truth, true = datasets.film(n_frames=12, seed=seed, **options)
        counts.append(score(*track(shuffled(truth)), truth, np.append(0, true["parent"])))
    assert_shares(counts, 0.98, 0.9)


@pytest.mark.parametrize(
    "options",
    [
        {"count": 150, "missed": 0.04},
        {"count": 150, "drift": (9, -5), "shake": 8},
        {"count": 150, "swirl": 7, "step": 0.7},
        {"aspect": 4, "step": 1},
        {"mixed": 0.15, "step": 1},
        {"blank": (5,), "drift": (2, 2)},
    ],
    ids=str,
)
def test_films_of_another_make(options):
    counts = []
    for seed in range(10, 14):
        truth, parents = discs(seed, frames=12, **options)
        counts.append(score(*track(shuffled(truth)), truth, parents))
    assert_shares(counts, 0.98, 0.9)


NO_CLUE = pytest.mark.xfail(reason="among identical discs only places tell: 88% are found, and 17% are false")


@pytest.mark.parametrize(("daughter", "divisions"), [(0.7, 0.9), (1, 0.8), pytest.param(1, 0.9, marks=NO_CLUE)])
def test_identical_discs_whose_daughters_have_any_size(daughter, divisions):
    films = [boxed(seed, daughter=daughter) for seed in range(10, 14)]
    assert_shares([score(*track(shuffled(truth)), truth, parents) for truth, parents in films], 0.98, divisions)


AT_THE_EDGE = pytest.mark.xfail(
    reason="half of these nuclei are cut by the volume's faces, and 83% of divisions are found"
)


@pytest.mark.parametrize("divisions", [0.8, pytest.param(0.9, marks=AT_THE_EDGE)])
def test_volumes_with_thick_slices(divisions):
    counts = []
    for seed in range(10, 13):
        _, truth, true = datasets.film((28, 84, 84), n_frames=8, radius=6, crowding=0.2, spacing=(3, 1, 1), seed=seed)
        counts.append(score(*track(shuffled(truth), spacing=(3, 1, 1)), truth, np.append(0, true["parent"])))
    assert_shares(counts, 0.98, divisions)


@pytest.mark.parametrize("step", [0, 3, 30])
def test_a_lone_object_at_any_speed(step):
    assert rows(track(drawn(*([(60, 10 + step * t)] for t in range(5))))[1]) == [[1, 0, 4, 0]]


def test_one_fast_object_among_still_ones():
    still = [(15, x) for x in range(15, 150, 22)]
    film = drawn(*([*still, (70, 10 + 18 * t)] for t in range(7)))
    assert_array_equal(track(film)[0], film)


def test_objects_that_pass_each_other_keep_their_course():
    film = drawn(*([(55, 15 + 16 * t), (66, 143 - 16 * t)] for t in range(8)))
    assert_array_equal(track(film)[0], film)


@pytest.mark.parametrize("daughter", [5, 7])
def test_a_division(daughter):
    after = [[(20, 20), (60, 72 - t, daughter), (60, 88 + t, daughter)] for t in range(2)]
    tracks, lineage = track(drawn(*[[(20, 20), (60, 80, 7)]] * 2, *after))
    assert rows(lineage) == [[1, 0, 3, 0], [2, 0, 1, 0], [3, 2, 3, 2], [4, 2, 3, 2]]
    assert tracks[:, 60, 75].tolist() == [2, 2, 3, 3]


def test_a_daughter_that_is_missed_at_first():
    first, second = (60, 73, 5), (60, 87, 5)
    lineage = track(drawn(*[[(20, 20), (60, 80, 7)]] * 3, [(20, 20), first], *[[(20, 20), first, second]] * 2))[1]
    assert rows(lineage)[1:] == [[2, 0, 2, 0], [3, 3, 5, 2], [4, 4, 5, 2]]


@pytest.mark.parametrize("others", [[], [(20, 20)]])
@pytest.mark.parametrize("gap", [1, 2])
def test_missed_frames_are_bridged(others, gap):
    film = drawn(*(others + [(60, 40 + 3 * t)] * (not 2 <= t < 2 + gap) for t in range(6)))
    assert_array_equal(track(film)[0], film)


def test_one_object_ends_and_another_begins_far_away():
    lineage = track(drawn(*[[(20, 20), (60, 40)]] * 2, *[[(20, 20), (90, 120)]] * 2))[1]
    assert rows(lineage) == [[1, 0, 3, 0], [2, 0, 1, 0], [3, 2, 3, 0]]


def test_a_lattice_is_not_taken_to_drift_by_its_period():
    frame = np.kron(np.arange(1, 401).reshape(20, 20), np.pad(np.ones((4, 4), int), 3))
    film = np.array([np.roll(np.pad(frame, 6), (t, t), (0, 1)) for t in range(4)])
    assert_array_equal(track(film)[0], film)


@settings(deadline=None, max_examples=60)
@given(arrays.arrays(np.uint8, arrays.array_shapes(min_dims=2, max_dims=4, max_side=5), elements=st.integers(0, 3)))
def test_any_labels_give_a_consistent_lineage(frames):
    tracks, lineage = track(frames)
    for before, after in zip(frames, tracks, strict=True):  # each frame is only renumbered
        assert len(set(zip(before.flat, after.flat, strict=True))) == len(np.unique(before)) == len(np.unique(after))
        assert_array_equal(before > 0, after > 0)
    assert lineage["label"].tolist() == list(range(1, tracks.max() + 1))
    for label, start, end, parent in rows(lineage):
        seen = [time for time, frame in enumerate(tracks) if label in frame]
        assert (start, end) == (seen[0], seen[-1])
        assert not parent or (lineage["end"][parent - 1] < start and (lineage["parent"] == parent).sum() == 2)


def test_containers_and_units_change_nothing():
    frames = shuffled(datasets.film((64, 64), n_frames=6)[1]) * 10**10
    tracks, lineage = track(frames)
    for given_ in (list(frames), iter(frames), da.from_array(frames, chunks=(4, 20, 64)), zarr.array(frames)):
        result = track(given_, spacing=(1e-7, 1e-7))
        assert isinstance(result[0], da.Array) == hasattr(given_, "chunks")
        assert_array_equal(result[0], tracks)
        assert rows(result[1]) == rows(lineage)


@pytest.mark.parametrize(
    ("frames", "options", "error", "message"),
    [
        ([], {}, ValueError, "empty"),
        ([np.ones((4, 5), int), np.ones((5, 4), int)], {}, ValueError, r"frame 1 has shape \(5, 4\)"),
        (np.ones((2, 4, 5)), {}, TypeError, "frame 0 has dtype float64"),
        (-np.ones((2, 4, 5), int), {}, ValueError, "negative"),
        (np.ones(4, int), {}, ValueError, "time first"),
        (np.ones((2, 4, 5), int), {"spacing": (1, 1, 1)}, ValueError, "2 positive numbers"),
    ],
)
def test_errors(frames, options, error, message):
    with pytest.raises(error, match=message):
        track(frames, **options)
