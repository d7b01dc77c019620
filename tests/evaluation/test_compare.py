import numpy as np
import pandas as pd
import pytest

import skregion
from skregion import datasets
from skregion.evaluation import BASELINES, Tuned, compare, covering, size_boundary_error

IMAGE, TRUTH = datasets.disc((24, 24), noise=1)


def above(image, level=135):
    return image > level


def run(images, truths, methods, **options):
    return compare(images, truths, methods=methods, progress=False, **options)


def test_the_default_table():
    table = pd.DataFrame(run(IMAGE, TRUTH, None)).set_index("method")
    assert list(table.index) == ["skregion", "felzenszwalb", "slic", "slic+merge", "split_and_merge"]
    assert (table.seconds > 0).all()
    assert table.settings["skregion"] == {}
    assert table.covering["skregion"] == covering(TRUTH, skregion.segment(IMAGE))
    assert (table.size_boundary_error.drop("slic") < 0.05).all()
    for name, baseline in BASELINES.items():
        labels = baseline.function(IMAGE, **table.settings[name])
        assert size_boundary_error(TRUTH, labels) == table.size_boundary_error[name]


def test_tuning_for_each_image_or_for_all():
    images, truths = [IMAGE, IMAGE + 20, IMAGE + 20], [TRUTH] * 3
    methods = [Tuned(above, {"level": [0, 135, 155]})]
    assert [row["settings"]["level"] for row in run(images, truths, methods)] == [135, 155, 155]
    assert [row["settings"]["level"] for row in run(images, truths, methods, per_image=False)] == [155] * 3


def test_another_criterion():
    methods = [Tuned(above, {"level": [135, 0]})]
    (row,) = run(IMAGE, TRUTH, methods, criterion=lambda truth, labels, mask: len(np.unique(labels)))
    assert (row["settings"], row["n_regions"]) == ({"level": 0}, 1)


def test_a_volume_skips_the_baselines_that_cannot_take_it():
    rows = run(*datasets.disc((10, 12, 12), noise=1), BASELINES)
    assert [row["method"] for row in rows] == ["slic", "slic+merge", "split_and_merge"]
    assert rows[-1]["misclassification"] == 0


def test_channels_first_with_a_mask_and_other_units():
    mask = np.ones(TRUTH.shape, bool)
    mask[:4] = False
    image = np.stack([IMAGE] * 5) * 1e-6
    image[:, :4], image[0, -1, -1] = np.inf, np.nan
    rows = run(image, TRUTH, ["felzenszwalb", "slic+merge", "split_and_merge"], channel_axis=0, masks=mask)
    assert [row["n_regions"] for row in rows] == [2, 2, 2]
    assert max(row["misclassification"] for row in rows) < 0.02


def test_callables_get_the_options_that_they_name():
    def method(image, channel_axis, mask):
        assert channel_axis == -1
        np.testing.assert_array_equal(mask, TRUTH == 1)
        return above(image[..., 0])

    (row,) = run(IMAGE[..., None], TRUTH, {"mine": method}, masks=TRUTH == 1)
    assert (row["method"], row["n_regions"]) == ("mine", 1)


def test_an_ignored_label_is_not_scored():
    truth = TRUTH.copy()
    truth[:3] = 0
    assert run(IMAGE, truth, [above])[0]["misclassification"] == pytest.approx(3 / 24)
    assert run(IMAGE, truth, [above], ignore_label=0)[0]["misclassification"] == 0


def test_a_method_cannot_spoil_the_image():
    def erase(image):
        image[:] = 0
        return image

    assert run(IMAGE, TRUTH, [erase, above])[1]["misclassification"] == 0


def test_workers_give_the_same_table():
    methods = {"level": Tuned(lambda image, level: image > level, {"level": [128, 135]})}
    tables = [pd.DataFrame(run([IMAGE, IMAGE - 6], [TRUTH] * 2, methods, n_jobs=n_jobs)) for n_jobs in (None, 2)]
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds") for table in tables))


@pytest.mark.parametrize("progress", [False, True])
def test_the_progress_bar(progress, capsys):
    compare(IMAGE, TRUTH, methods=[above], progress=progress)
    output = capsys.readouterr()
    assert (output.out, "scoring" in output.err) == ("", progress)


@pytest.mark.parametrize(
    ("images", "truths", "methods", "message"),
    [
        (IMAGE, TRUTH, ["watershed"], "Unknown method 'watershed'"),
        (IMAGE, TRUTH, [above, above], "Two methods"),
        (IMAGE, TRUTH, [Tuned(above, {"level": 3})], "needs a list"),
        (IMAGE, TRUTH[1:], [above], "truth of shape"),
        ([IMAGE] * 2, [TRUTH], [above], "2 and 1 images"),
        (IMAGE[0], TRUTH[0], ["felzenszwalb"], "None of the methods"),
    ],
)
def test_bad_input(images, truths, methods, message):
    with pytest.raises(ValueError, match=message):
        run(images, truths, methods)
