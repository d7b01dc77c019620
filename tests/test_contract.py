"""What `segment` promises for each kind of input."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import skregion
from skregion import datasets, segment
from tests import naive

MODELS = ["auto", *skregion.models.FAMILIES]
IMAGE, TRUTH = datasets.mosaic((60, 70), n_regions=4, step=40)
COLOUR, COLOUR_TRUTH = datasets.colour((60, 70), n_regions=4, step=60)
SHAPES = [(1,), (2,), (3,), (257,), (1, 1), (1, 7), (7, 1), (2, 2), (3, 5), (2, 300), (33, 65)]
SHAPES += [(1, 1, 1), (2, 2, 2), (1, 9, 1), (5, 1, 6), (3, 17, 9)]


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def assert_finds(labels, truth, tolerance=0.02):
    assert labels.max() == truth.max()
    assert naive.disagreement(labels, truth) <= tolerance


@pytest.mark.parametrize("options", [*({"model": model} for model in MODELS), {"as_published": True}], ids=str)
@pytest.mark.parametrize("channels", [1, 3])
def test_any_shape_from_one_pixel(options, channels):
    for shape in SHAPES:
        labels = segment(noise((*shape, channels)), channel_axis=-1, **options)
        naive.assert_well_formed(labels, np.ones(shape, bool))


@pytest.mark.parametrize("shape", [(131,), (1, 131), (131, 1), (33, 67), (3, 129), (9, 17, 35), (17, 1, 35)], ids=str)
def test_no_padding_shows(shape):
    truth = 1 + (np.indices(shape)[np.argmax(shape)] > 0.4 * max(shape))
    assert_array_equal(segment(noise(shape) + 12 * truth, channel_axis=None), truth)
    assert segment(noise(shape) + 100, channel_axis=None).max() == 1


@st.composite
def awkward_images(draw):
    shape = draw(hnp.array_shapes(max_dims=3, max_side=11))
    elements = st.one_of(st.floats(-1e6, 1e6, width=32), st.sampled_from([0.0, 1.0, np.nan]))
    image = draw(hnp.arrays(float, (*shape, draw(st.integers(1, 3))), elements=elements))
    image += draw(st.sampled_from([0, 1e-3, 1])) * noise(image.shape)
    mask, init = (draw(st.none() | hnp.arrays(t, shape)) for t in (bool, np.int8))
    return image, mask, init


@pytest.mark.parametrize("options", [*({"model": model} for model in MODELS), {"as_published": True}], ids=str)
@settings(max_examples=60)
@given(awkward_images())
def test_labels_are_well_formed_whatever_the_values(options, case):
    image, mask, init = case
    result = skregion.analyze(image, channel_axis=-1, mask=mask, init=init, **options)
    naive.assert_well_formed(result.labels, ~np.isnan(image).any(-1) & (True if mask is None else mask))
    assert_array_equal(result.regions["size"], np.bincount(result.labels.ravel())[1:])
    assert all(np.isfinite(column).all() for column in (*result.regions.values(), *result.borders.values()))


@settings(max_examples=60)
@given(awkward_images(), st.integers(1, 40))
def test_cuts_are_as_near_as_the_pixels_and_the_mask_allow(case, count):
    image, mask, init = case
    result = skregion.analyze(image, channel_axis=-1, mask=mask, init=init)
    labels, included = result.cut(count), result.labels > 0
    naive.assert_well_formed(labels, included)
    assert labels.max() == np.clip(count, scipy.ndimage.label(included)[1], included.sum())
    assert naive.is_nested(*((labels, result.labels) if count > result.n_regions else (result.labels, labels)))


@pytest.mark.parametrize(
    ("shape", "spatial"),
    [((9, 3), (9, 3)), ((9, 8, 1), (9, 8)), ((3, 8, 4), (3, 8)), ((9, 8, 7), (9, 8, 7)), ((5, 6, 7, 2), (5, 6, 7))],
)
def test_channels_are_guessed(shape, spatial):
    assert segment(noise(shape)).shape == spatial


@pytest.mark.parametrize(("shape", "axis"), [((2, 40, 40), 0), ((4, 40, 40), 0), ((40, 40, 5), -1), ((99, 99, 16), -1)])
def test_an_ambiguous_shape_shows_both_spellings(shape, axis):
    with pytest.raises(ValueError, match=f"channel_axis=None.*channel_axis={axis}"):
        segment(np.zeros(shape))
    assert segment(np.zeros(shape), channel_axis=None).shape == shape


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3, np.int64(1)])
def test_channels_may_lie_on_any_axis(axis):
    assert_array_equal(segment(np.moveaxis(COLOUR, -1, axis), channel_axis=axis), segment(COLOUR))


@pytest.mark.parametrize("dtype", ["u1", "i1", "<u2", ">u2", ">i4", "i8", "u8", "f2", "f4", ">f8", "g"])
def test_the_dtype_does_not_matter(dtype):
    values = np.round((IMAGE - IMAGE.min()) / 3)
    result = skregion.analyze(values.astype(dtype))
    assert_array_equal(result.labels, segment(values))
    assert result.mean_image.mean() == pytest.approx(values.mean())


def test_bits_are_numbers():
    bits = np.random.default_rng(0).random((64, 64)) < np.repeat([0.2, 0.8], 32)
    assert_array_equal(segment(bits), segment(bits.astype(float)))
    assert_finds(segment(bits), np.tile(np.repeat([1, 2], 32), (64, 1)))


@pytest.mark.parametrize("image", [IMAGE, COLOUR], ids=["grey", "colour"])
def test_the_layout_does_not_matter(image, tmp_path):
    np.save(tmp_path / "image.npy", image)
    unaligned = np.frombuffer(b"\0" + image.tobytes(), offset=1).reshape(image.shape)
    strided, backward = image.repeat(2, axis=1)[:, ::2], image[::-1].copy()[::-1]
    mapped = np.load(tmp_path / "image.npy", mmap_mode="r")
    for same in np.asfortranarray(image), strided, backward, unaligned, mapped, image.tolist():
        assert_array_equal(segment(same), segment(image))
        assert_array_equal(skregion.analyze(same).labels, segment(image))


@pytest.mark.parametrize("model", MODELS)
def test_nothing_is_modified(model):
    image, _ = datasets.hot_pixels((60, 70), n_regions=4)
    arrays = {"image": image, "mask": np.ones(image.shape, bool), "init": TRUTH.astype(np.int32)}
    copies = {name: array.copy() for name, array in arrays.items()}
    segment(**arrays, model=model, n_segments=7)
    np.testing.assert_equal(arrays, copies)


SCENES = {
    "auto": datasets.mosaic((96, 96), n_regions=5)[0],
    "gaussian": COLOUR,
    "spherical": COLOUR,
    "poisson": datasets.photons((96, 96), n_regions=5, ratio=3)[0],
    "gamma": datasets.speckle((96, 96), n_regions=5, ratio=3)[0],
    "sloping": IMAGE,
    "texture": datasets.textures((160, 160), n_regions=3)[0],
}


@pytest.mark.parametrize(
    ("gain", "offset"), [(3.7, 5), (-1, 0), (1e150, 0), (-1e-150, 0), (1e300, 0), (1e-300, 0), (1, 1e9)]
)
@pytest.mark.parametrize("scene", SCENES)
def test_units_do_not_matter(scene, gain, offset):
    image = SCENES[scene].astype(float)
    for model in {scene, "auto"}:
        expected = skregion.analyze(image, model=model)
        result = skregion.analyze(gain * (image + offset * expected.noise.deviation.max()), model=model)
        assert result.model.name == expected.model.name
        assert_finds(result.labels, expected.labels, 0.002)


def test_each_channel_has_its_own_units():
    assert_finds(segment(COLOUR * [1e-6, -1, 1e8] + [1, 1e9, 0]), segment(COLOUR), 0.002)


MASKS = {
    "hole": np.hypot(*np.ogrid[-30:30, -35:35]) > 12,
    "wall": np.tile(np.arange(70) != 33, (60, 1)),
    "scattered": np.random.default_rng(0).random(IMAGE.shape) > 0.2,
    "checkerboard": np.indices(IMAGE.shape).sum(0) % 2 == 0,
    "one pixel": np.arange(IMAGE.size).reshape(IMAGE.shape) == 1000,
    "nothing": np.zeros(IMAGE.shape, bool),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", MASKS)
def test_excluded_values_have_no_effect(name, model):
    mask = MASKS[name]
    expected = segment(IMAGE, mask=mask, model=model)
    naive.assert_well_formed(expected, mask)
    for value in np.inf, -1e300:
        assert_array_equal(segment(np.where(mask, IMAGE, value), mask=mask, model=model), expected)
    assert_array_equal(segment(np.where(mask, IMAGE, np.nan), model=model), expected)
    assert_array_equal(segment(np.ma.array(np.where(mask, IMAGE, np.inf), mask=~mask), model=model), expected)


@pytest.mark.parametrize("name", ["hole", "wall", "scattered"])
def test_the_rest_is_still_segmented(name):
    labels, truth = segment(IMAGE, mask=MASKS[name]), naive.pieces(TRUTH, MASKS[name])
    assert naive.disagreement(labels, truth) < 0.02
    assert np.sum(np.bincount(labels.ravel()) > 9) == np.sum(np.bincount(truth.ravel()) > 9)  # masks cut off crumbs


def test_a_list_of_masked_planes_keeps_its_masks():
    planes = [np.ma.array(COLOUR[..., k], mask=~MASKS["hole"]) for k in range(3)]
    assert_array_equal(segment(planes, channel_axis=0), segment(COLOUR, mask=MASKS["hole"]))


@pytest.mark.parametrize("value", [1e20, np.finfo(np.float32).min, np.finfo(float).min])
@pytest.mark.parametrize("margin", [10, 80])
def test_a_no_data_value_may_fill_most_of_the_image(value, margin):
    image, truth = datasets.disc()
    labels = segment(np.pad(image, margin, constant_values=value))
    assert naive.disagreement(labels, np.pad(truth + 1, margin, constant_values=1)) < 0.005


@pytest.mark.parametrize("value", [-9999, 1e20, np.finfo(np.float32).min])
def test_one_absurd_pixel_spoils_nothing(value):
    image = IMAGE.copy()
    image[5, 5] = value
    assert naive.disagreement(segment(image), TRUTH) < 0.02


def test_one_channel_excludes_a_pixel_and_exclusions_add_up():
    image = np.ma.array(COLOUR.copy())
    image[:5, :, 0], image[:5, :, 1], image[-5:, :, 2] = np.nan, np.inf, np.ma.masked
    mask = MASKS["wall"].copy()
    labels = segment(image, mask=255 * mask.astype(np.uint8))
    mask[:5] = mask[-5:] = False
    assert_array_equal(labels, segment(COLOUR, mask=mask))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [(50,), (20, 30), (20, 30, 3), (8, 9, 10)], ids=str)
def test_a_constant_image_is_one_region(shape, model):
    for value in 0, 0.1, -1e300:
        assert (segment(np.full(shape, value), model=model) == 1).all()


def test_a_noise_free_scene_comes_back_exactly():
    assert_array_equal(segment(np.sqrt(TRUTH)), TRUTH)


def test_a_noise_free_ramp_is_one_region():
    assert segment(np.add.outer(np.linspace(0, 1, 90), np.linspace(0, 2, 100))).max() == 1


@pytest.mark.parametrize("columns", [12, 40, 68])
def test_a_saturated_area_is_one_region(columns):
    truth = np.tile(1 + (np.arange(80) >= columns), (80, 1))
    assert_array_equal(segment(np.minimum(100 + 10 * noise(truth.shape) + 500 * (truth == 1), 255)), truth)


@pytest.mark.parametrize("deviation", [0.3, 0.5, 1])
def test_coarsely_quantised_noise(deviation):
    assert segment(np.round(deviation * noise((96, 96)))).max() == 1
    assert_finds(segment(np.round(IMAGE / 10 * deviation)), TRUTH)


@pytest.mark.parametrize("model", MODELS)
def test_constant_and_duplicated_channels_add_nothing(model):
    image = SCENES[model] if SCENES[model].ndim == 2 else IMAGE
    opaque = np.full(image.shape, 255)
    for channels in [image] * 3, [image, opaque], [opaque, image, image, image]:
        assert_finds(segment(np.dstack(channels), model=model), segment(image, model=model), 0.002)


def test_opaque_alpha_adds_nothing_to_colour():
    assert_finds(segment(np.dstack([COLOUR, np.ones(TRUTH.shape)])), segment(COLOUR), 0.002)


ROWS, COLUMNS = np.indices((48, 50))
DRAWINGS = {
    "thin lines": (ROWS == 20) + 2 * (COLUMNS == 7),
    "diagonal": ROWS == COLUMNS,
    "stripes": COLUMNS % 2,
    "checkerboard": (ROWS + COLUMNS) % 2,
    "coarse checkerboard": (ROWS // 3 + COLUMNS // 3) % 2,
    "rings": np.hypot(ROWS - 24, COLUMNS - 24).astype(int) // 4 % 3,
    "signal": np.repeat([0, 3, 1, 3], [20, 1, 30, 9]),
    "volume": datasets.mosaic((12, 20, 20), n_regions=5)[1],
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_drawing_comes_back_exactly(name):
    drawing = DRAWINGS[name]
    assert_array_equal(segment(drawing), naive.pieces(drawing))
    palette = np.array([[0, 0, 0], [0, 0, 9], [0, 9, 0], [9, 0, 0], [9, 9, 0], [0, 9, 9]], np.uint8)
    assert_array_equal(segment(palette[drawing.astype(int)], channel_axis=-1), naive.pieces(drawing))


@pytest.mark.parametrize(
    "draw",
    [
        pytest.param(lambda rng: rng.random((96, 96)) < 0.5, id="bits"),
        pytest.param(lambda rng: rng.random((96, 96)) < 0.05, id="rare bits"),
        pytest.param(lambda rng: rng.poisson(0.3, (96, 96)), id="low counts"),
        pytest.param(lambda rng: rng.normal(size=(64, 64)).repeat(2, 0).repeat(2, 1), id="doubled"),
    ],
)
def test_few_values_at_random_are_noise(draw):
    assert sum(segment(draw(np.random.default_rng(seed))).max() > 1 for seed in range(20)) <= 1


@pytest.fixture(scope="module")
def enlarged_counts():
    images = [np.random.default_rng(seed).integers(0, 4, (48, 48)).repeat(3, 0).repeat(3, 1) for seed in range(20)]
    return [segment(image).max() for image in images]


def test_few_values_at_random_and_enlarged_are_no_drawing(enlarged_counts):
    assert max(enlarged_counts) <= 4


@pytest.mark.xfail(reason="equal values that meet by chance form plain patches, and four images in ten keep one")
def test_few_values_at_random_and_enlarged_are_noise(enlarged_counts):
    assert sum(count > 1 for count in enlarged_counts) <= 1


@pytest.mark.parametrize("function", [segment, skregion.analyze])
@pytest.mark.parametrize(
    ("image", "options", "error", "message"),
    [
        ([[1, np.inf], [2, 3]], {}, ValueError, "infinite.*mask="),
        ([[1, -np.inf], [np.nan, 3]], {}, ValueError, "infinite.*mask="),
        (IMAGE + 1j, {}, TypeError, "complex.*np.abs"),
        (IMAGE.astype(object), {}, TypeError, "object.*numbers"),
        ("image.png", {}, TypeError, "numbers"),
        (None, {}, TypeError, "numbers"),
        ([[1, 2], [3]], {}, ValueError, "rectangular"),
        (np.empty((0, 5)), {}, ValueError, "empty.*one pixel"),
        (3.0, {}, ValueError, "0 spatial axes"),
        (np.zeros((5, 5, 5, 5)), {}, ValueError, "4 spatial axes.*channel_axis"),
        (np.broadcast_to(0, (2**16, 2**16)), {}, ValueError, "index type.*distributed"),
        (IMAGE, {"mask": MASKS["hole"].T}, ValueError, r"mask has shape \(70, 60\).*\(60, 70\)"),
        (COLOUR, {"mask": COLOUR > 0}, ValueError, "mask has shape.*spatial"),
        (IMAGE, {"mask": IMAGE}, TypeError, "mask has dtype.*mask > 0"),
        (IMAGE, {"init": TRUTH[1:]}, ValueError, "init has shape"),
        (IMAGE, {"init": IMAGE}, TypeError, "init has dtype.*integer"),
        (IMAGE, {"model": "normal"}, ValueError, "unknown model.*gaussian"),
        (IMAGE, {"model": skregion.models.Gaussian}, TypeError, "instance"),
        *((IMAGE, {"channel_axis": axis}, ValueError, "channel_axis") for axis in (2, -3, "last", True, 1.0)),
        *((IMAGE, {"spacing": s}, ValueError, "spacing") for s in ((1, 2, 3), (1, 0), (1, np.nan), "ab", (1, (2, 3)))),
        (IMAGE, {"spacing": (1e-200, 1e-200)}, ValueError, "other units"),
        *((IMAGE, {"n_segments": count}, ValueError, "positive integer") for count in (0, 2.0, True)),
        *((IMAGE, {"alpha": alpha}, ValueError, "0.0001 to 0.2") for alpha in (0, 0.5, np.nan, "0.01")),
        *((IMAGE, {"n_jobs": jobs}, ValueError, "n_jobs") for jobs in (0, 1.5)),
        (IMAGE, {"as_published": "no"}, TypeError, "True or False"),
        (IMAGE, {"as_published": True, "alpha": 0.05}, ValueError, "leave out alpha"),
        (IMAGE, {"as_published": True, "n_segments": 2}, ValueError, "n_segments"),
        (IMAGE, {"as_published": True, "model": "gamma"}, ValueError, "leave out model"),
    ],
)
def test_errors_name_the_cause_and_the_remedy(function, image, options, error, message):
    with pytest.raises(error, match=message):
        function(image, **options)


def test_the_same_labels_again_and_in_another_process(tmp_path):
    code = """if True:
        import sys, numpy as np, skregion
        np.savez(sys.argv[2], **{name: skregion.segment(image) for name, image in np.load(sys.argv[1]).items()})
    """
    np.savez(tmp_path / "in.npz", **SCENES)
    subprocess.run([sys.executable, "-c", code, tmp_path / "in.npz", tmp_path / "out.npz"], check=True)
    with np.load(tmp_path / "out.npz") as other:
        for name in 2 * list(SCENES):
            assert_array_equal(segment(SCENES[name]), other[name])


def test_a_hot_pixel_beside_a_dead_one_is_no_region():
    for seed in range(10):
        image = np.random.default_rng(seed).normal(size=(64, 64))
        image[30, 30:32] = 8, -9
        assert segment(image).max() == 1
