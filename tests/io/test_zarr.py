"""Zarr as xarray and the OME's versions write it."""

import json

import ngff_zarr
import numpy as np
import pytest
import rasterio
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

from skregion.io import Calibration, open_image, open_stack, write_labels
from tests.io.reading import only_frame

pytestmark = [
    pytest.mark.usefixtures("small_chunks"),
    pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning"),
]
RNG = np.random.default_rng(0)
STACK = RNG.poisson(2, (6, 40, 50)).astype("u2")
VISIBLE = RNG.random((40, 50)) < 0.8
TRANSFORM = (10, 0, 5e5, 0, -20, 4e6)
GRID = {"x": 5e5 + 5 + 10 * np.arange(50), "y": 4e6 - 10 - 20 * np.arange(40)}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("packing", [{"dtype": "i2", "scale_factor": 0.5, "add_offset": 1}, {"dtype": "f4"}])
def test_xarray_s_missing_values_names_and_position(tmp_path, version, packing):
    values = np.where(VISIBLE, STACK[:2], np.nan)
    crs = xr.Variable((), 0, {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()})
    coordinates = GRID | {"band": np.array(["VV", "VH"], object), "projection": crs}
    array = xr.DataArray(values, coordinates, ("band", "y", "x"), "sigma", {"grid_mapping": "projection"})
    encoding = {"sigma": packing | {"_FillValue": -9999}}
    array.to_zarr(tmp_path / "a.zarr", zarr_format=version, encoding=encoding)
    for path in (tmp_path / "a.zarr", tmp_path / "a.zarr/sigma"):
        image, mask = only_frame(file := open_image(path))
        assert_array_equal(mask, VISIBLE)
        assert_array_equal(image[mask].T, STACK[:2, mask])
        assert (file.channel_names, file.spacing, file.calibration.transform) == (("VV", "VH"), (2, 1), TRANSFORM)
    write_labels(tmp_path / "labels.zarr", STACK[0], calibration=file.calibration)
    attributes = zarr.open_array(tmp_path / "labels.zarr").attrs
    assert (tuple(attributes["spatial:transform"]), attributes["nodata"]) == (TRANSFORM, 0)
    calibration = open_image(tmp_path / "labels.zarr").calibration
    assert (calibration.transform, rasterio.CRS.from_wkt(calibration.crs).to_epsg()) == (TRANSFORM, 32633)


@pytest.mark.parametrize("version", [2, 3])
def test_zeros_are_data_unless_xarray_says_otherwise(tmp_path, version):
    xr.DataArray(STACK[0], dims=("y", "x"), name="counts").to_zarr(tmp_path / "a.zarr", zarr_format=version)
    zarr.create_array(tmp_path / "b.zarr", data=STACK[0], zarr_format=version, fill_value=0)
    assert [only_frame(path)[1] for path in tmp_path.iterdir()] == [None, None]


def test_a_microscope_s_coordinates_are_a_pixel_size(tmp_path):
    steps = zip("zyx", (2, 0.5, 0.5), STACK.shape, strict=True)
    coordinates = {axis: (axis, 1 + step * np.arange(n), {"units": "um"}) for axis, step, n in steps}
    xr.DataArray(STACK, coordinates, tuple("zyx"), "cells").to_zarr(tmp_path / "a.zarr")
    assert open_image(tmp_path / "a.zarr").calibration == Calibration(
        {"Z": 2, "Y": 0.5, "X": 0.5}, "um", origin=(1, 1, 1)
    )


def test_coordinates_that_count_pixels_or_are_uneven_are_no_position(tmp_path):
    for name, x in {"counted": np.arange(50), "uneven": np.arange(50) ** 2}.items():
        xr.DataArray(STACK[0], {"y": np.arange(40), "x": x}, name="v").to_zarr(tmp_path / name)
        assert open_image(tmp_path / name).calibration.steps("YX") is None


def test_a_group_s_variables_are_chosen_or_stacked(tmp_path):
    variables = {"red": (("y", "x"), STACK[0]), "nir": (("y", "x"), STACK[1])}
    xr.Dataset(variables, {"lat": (("y", "x"), STACK[2] / 9)}).to_zarr(path := tmp_path / "a.zarr")
    with pytest.raises(ValueError, match=r"2 arrays \(nir, red\)"):
        open_image(path)
    assert_array_equal(only_frame(path, series=1)[0], STACK[0])
    assert open_stack([path]).channel_names == ("nir", "red")


@pytest.mark.parametrize(
    ("names", "axes"),
    [
        ("time lat lon", "TYX"),
        ("wavelength a b", "CYX"),
        ("dim_0 dim_1 dim_2", "ZYX"),
        ("tile y x", None),
        ("y x angle", None),
    ],
)
def test_only_an_unnamed_dimension_may_become_depth(tmp_path, names, axes):
    zarr.create_array(path := tmp_path / "a.zarr", data=STACK, dimension_names=names.split())
    if axes:
        assert open_image(path).axes == axes
    else:
        with pytest.raises(ValueError, match=names.replace(" ", ", ")):
            open_image(path)


def save_ome(path, version, axes, data, scale=None, **more):
    level = {"path": "0"} | ({"coordinateTransformations": [{"type": "scale", "scale": scale}]} if scale else {})
    pyramid = {"datasets": [level], **({"axes": axes} if axes else {}), **more}
    omero = {
        "channels": [
            {"label": name, "color": "FFFFFF", "window": dict.fromkeys(("min", "max", "start", "end"), 0)}
            for name in "ab"
        ]
    }
    stated = {"multiscales": [pyramid if version == "0.5" else pyramid | {"version": version}], "omero": omero}
    attributes = {"ome": stated | {"version": version}} if version == "0.5" else stated
    group = zarr.create_group(path, zarr_format=3 if version == "0.5" else 2, attributes=attributes)
    encoding = {"name": "v2", "separator": "." if version == "0.1" else "/"}
    group.create_array("0", data=data, chunks=(1,) * (data.ndim - 2) + (16, 16), chunk_key_encoding=encoding)
    return path


TYPED = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
TYPED += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]


@pytest.mark.parametrize(
    ("version", "axes"), {"0.1": None, "0.2": None, "0.3": list("tczyx"), "0.4": TYPED, "0.5": TYPED}.items()
)
def test_every_version_of_ome_zarr(tmp_path, version, axes):
    scale = [1, 1, 2, 0.5, 0.5] if version > "0.3" else None
    path = save_ome(tmp_path / "a.ome.zarr", version, axes, STACK.reshape(1, 2, 3, 40, 50), scale)
    if version == "0.2":  # which came before Zarr could declare nested chunks
        stated = json.loads((path / "0/.zarray").read_text())
        del stated["dimension_separator"]
        (path / "0/.zarray").write_text(json.dumps(stated))
    image, mask = only_frame(file := open_image(path))
    assert_array_equal(image, np.stack([STACK[:3], STACK[3:]], axis=-1))
    assert (mask, file.channel_names, file.holds_labels) == (None, ("a", "b"), False)
    assert file.calibration == (Calibration({"Z": 2, "Y": 0.5, "X": 0.5}, "um") if scale else Calibration())


def test_an_axis_s_type_counts_before_its_name(tmp_path):
    plane = [{"name": name, "type": "space", "unit": "nanometer"} for name in ("v", "u")]
    shared = {
        "coordinateTransformations": [
            {"type": "scale", "scale": [1, 3, 3]},
            {"type": "translation", "translation": [0, 7, 8]},
        ]
    }
    paths = {
        kind: save_ome(
            tmp_path / f"{kind}.zarr", "0.4", [{"name": "k", "type": kind}, *plane], STACK, [1, 2, 1], **shared
        )
        for kind in ("channel", "time", "space", "lifetime")
    }
    assert [open_image(paths[kind]).axes for kind in ("channel", "time", "space")] == ["CYX", "TYX", "ZYX"]
    assert open_image(paths["time"]).calibration == Calibration({"Y": 6, "X": 3}, "nm", origin=(8, 7, 0))
    with pytest.raises(ValueError, match=r"\(k, v, u\)"):
        open_image(paths["lifetime"])


def test_bioformats2raw_roots_and_plates(tmp_path):
    root = tmp_path / "a.zarr"
    zarr.create_group(root, zarr_format=2, attributes={"bioformats2raw.layout": 3}).create_group("OME")
    save_ome(root / "0", "0.4", TYPED[3:], STACK[0], [1, 1])
    assert_array_equal(only_frame(root)[0], STACK[0])
    save_ome(root / "1", "0.4", TYPED[3:], STACK[1], [1, 1])
    with pytest.raises(ValueError, match="2 images"):
        open_image(root)
    assert_array_equal(only_frame(root, series=1)[0], STACK[1])
    plate = zarr.create_group(
        root := tmp_path / "p.zarr", zarr_format=2, attributes={"plate": {"wells": [{"path": "A/1"}]}}
    )
    plate.create_group("A/1", attributes={"well": {"images": [{"path": "0"}]}})
    save_ome(root / "A/1/0", "0.4", TYPED[3:], STACK[2], [1, 1])
    assert_array_equal(only_frame(root)[0], STACK[2])


@pytest.mark.parametrize("shape", [(30, 40), (2100, 5), (3, 5, 1030)])
@pytest.mark.parametrize("n_frames", [1, 2])
def test_ome_zarr_labels(tmp_path, shape, n_frames):
    frames = np.random.default_rng(0).integers(0, 300, (n_frames, *shape))
    calibration = Calibration({"Z": 2, "Y": 0.5, "X": 0.25}, "um", origin=(7, 8, 9))
    write_labels(path := tmp_path / "a.ome.zarr", list(frames), calibration=calibration)
    stated = json.loads((path / ".zattrs").read_text())
    [pyramid] = stated["multiscales"]
    assert stated["image-label"]["version"] == pyramid["version"] == "0.4"
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"[-len(shape) :]]
    assert pyramid["axes"] == [{"name": "t", "type": "time"}] * (n_frames > 1) + space
    for k, level in enumerate(pyramid["datasets"]):
        scale, shift = level["coordinateTransformations"]
        assert (scale["scale"][-2:], shift["translation"][-2:]) == ([0.5 * 2**k, 0.25 * 2**k], [8, 7])
        assert_array_equal(zarr.load(path / level["path"]), frames[..., :: 2**k, :: 2**k].squeeze())
    assert 512 < max(shape) / 2**k <= 1024 or k == 0
    assert_array_equal(ngff_zarr.from_ome_zarr(path).images[0].data, frames.squeeze())
    assert_array_equal([image for image, _ in open_image(path).frames()], frames[..., None])
