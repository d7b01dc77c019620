"""What NRRD, MRC, FITS, NetCDF, OME-Zarr and palettes state about their axes and values."""

import json

import mrcfile
import netCDF4
import ngff_zarr
import nibabel
import nrrd
import numpy as np
import pyproj
import pytest
import rasterio
import SimpleITK
import tifffile
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from skregion.io import Calibration, open_image, open_stack, write_labels
from skregion.io._calibration import to_affine
from skregion.io._read import open_beside
from tests.io.reading import all_frames, only_frame

pytestmark = pytest.mark.usefixtures("small_chunks")
VOLUME = np.random.default_rng(0).integers(1, 250, (5, 26, 30), "u1")
PLANE = VOLUME[0]
NORTH, EAST = (50.0 - np.arange(26), {"units": "degrees_north"}), (10.0 + np.arange(30), {"units": "degrees_east"})


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *{"signed char": "i1", "unsigned char": "u1", "short int": "i2", "uint16_t": "u2", "int": "i4"}.items(),
        *{"unsigned int": "u4", "signed long long int": "i8", "float": "f4", "double": "f8"}.items(),
    ],
)
def test_nrrd_s_names_of_types(tmp_path, name, dtype):
    header = f"NRRD0004\ntype: {name}\ndimension: 2\nsizes: 30 26\nendian: big\nencoding: raw\n\n"
    (tmp_path / "a.nrrd").write_bytes(header.encode() + PLANE.astype(f">{dtype}").tobytes())
    assert_array_equal(only_frame(tmp_path / "a.nrrd")[0], PLANE.astype(dtype), strict=True)


def test_nrrd_s_colours_without_kinds(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), VOLUME[:3].transpose(0, 2, 1), {"spacings": [np.nan, 0.5, 2]})
    assert_array_equal(only_frame(file := open_image(tmp_path / "a.nrrd"))[0], np.moveaxis(VOLUME[:3], 0, -1))
    assert file.calibration.pixel_size == {"Y": 2, "X": 0.5}


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("centre", ["node", "cell", None])
def test_nrrd_s_older_positions_carry_over(tmp_path, ndim, centre):
    header = {"spacings": [1, -3, -2][:ndim]}
    header |= {"axis mins": [10, 20, 30][:ndim], "centerings": [centre] * ndim} if centre else {}
    pixels = VOLUME if ndim == 3 else PLANE
    nrrd.write(str(tmp_path / "a.nrrd"), pixels.T, header)
    write_labels(tmp_path / "b.nrrd", pixels, calibration=open_image(tmp_path / "a.nrrd").calibration)
    images = [SimpleITK.ReadImage(tmp_path / name) for name in ("a.nrrd", "b.nrrd")]
    assert_allclose(*(image.TransformIndexToPhysicalPoint((1, 2, 4)[:ndim]) for image in images))


def test_itk_opens_the_labels_of_a_nifti_that_has_only_a_sheared_sform(tmp_path):
    sheared = np.array([[1, 0, 0, 5], [0, 2, 1, 6], [0, 0, 3, 7], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, sheared), tmp_path / "a.nii")
    write_labels(tmp_path / "b.nii", VOLUME, calibration=open_image(tmp_path / "a.nii").calibration)
    assert_array_equal(nibabel.load(tmp_path / "b.nii").affine, sheared)
    assert_array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "b.nii")), VOLUME)


@pytest.mark.filterwarnings("ignore:Setting the dtype on a NumPy array")  # as mrcfile does to its header
@pytest.mark.parametrize(("name", "compression"), [("a.map.gz", "gzip"), ("a.mrc.bz2", "bzip2")])
def test_a_compressed_map_of_an_oblique_cell(tmp_path, name, compression):
    with mrcfile.new(tmp_path / name, VOLUME.astype("f4"), compression=compression) as stored:
        stored.voxel_size, stored.header.cellb = 2, (90, 60, 120)
    assert_array_equal(only_frame(file := open_image(tmp_path / name))[0], VOLUME)
    steps = to_affine(file.calibration)[:3, :3]
    assert_allclose(steps.T @ steps, [[4, -2, 2], [-2, 4, 0], [2, 0, 4]], atol=1e-6)


@pytest.mark.parametrize("axis", range(3))
def test_a_spectral_axis_of_fits_is_channels_wherever_it_lies(tmp_path, axis):
    types = ["DEC--TAN", "RA---TAN"]
    types.insert(axis, "FELO-HEL")
    header = fits.Header({f"CTYPE{3 - k}": kind for k, kind in enumerate(types)})
    fits.writeto(tmp_path / "a.fits", np.moveaxis(VOLUME, 0, axis)[None], header)
    assert_array_equal(only_frame(tmp_path / "a.fits")[0], np.moveaxis(VOLUME, 0, -1))


def test_a_slit_s_spectrum_is_a_picture(tmp_path):
    fits.writeto(tmp_path / "a.fits", PLANE, fits.Header({"CTYPE1": "WAVE"}))
    assert_array_equal(only_frame(tmp_path / "a.fits")[0], PLANE)


def save_netcdf(path, pixels, coordinates, name="v", mapping=None, **attributes):
    with netCDF4.Dataset(path, "w") as file:
        for dimension, (values, stated) in coordinates.items():
            file.createDimension(dimension, len(values))
            file.createVariable(dimension, "f8", dimension)[:] = values
            file[dimension].setncatts(stated)
        variable = file.createVariable(name, pixels.dtype, tuple(coordinates), fill_value=attributes.pop("fill", None))
        variable[:] = pixels
        variable.setncatts(attributes | ({"grid_mapping": "map"} if mapping else {}))
        file.createVariable("map", "i4").setncatts(mapping or {})
    return open_image(path)


@pytest.mark.parametrize(
    "attributes",
    [
        {"fill": -999, "missing_value": np.int16([-888, -32767])},
        {"valid_range": np.int16([0, 300]), "scale_factor": 0.5},
        {"valid_min": np.int16(0)},
        {"missing_value": np.int16(-888)},
        {"_Unsigned": "true", "fill": -999},
    ],
)
def test_netcdf_s_missing_values_are_those_of_its_own_library(tmp_path, attributes):
    stored = PLANE.astype("i2")
    stored[0, :3] = -999, -888, -32767
    image, mask = only_frame(save_netcdf(tmp_path / "a.nc", stored, {"a": NORTH, "b": EAST}, "group/v", **attributes))
    with netCDF4.Dataset(tmp_path / "a.nc") as file:
        expected = file["group/v"][:]
    assert_array_equal(mask, ~expected.mask)
    assert_array_equal(image[mask], expected.compressed())


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 0, 1)])
def test_netcdf_s_axes_are_told_by_their_units_in_any_order(tmp_path, order):
    axes = [
        ("step", (np.arange(5), {"units": "days since 2000-01-01"})),
        ("j", (NORTH[0][::-1], NORTH[1])),
        ("i", EAST),
    ]
    file = save_netcdf(tmp_path / "a.nc", VOLUME[:, ::-1].transpose(order), dict(axes[k] for k in order))
    assert_array_equal([image for image, _ in all_frames(file)], VOLUME)
    assert (file.calibration.transform, file.calibration.geographic) == ((1, 0, 9.5, 0, -1, 50.5), True)


def test_netcdf_s_depth_and_a_projection_in_kilometres(tmp_path):
    lengths = {"z": 5.0 * np.arange(5), "y": 4000.0 - np.arange(26), "x": 500.0 + np.arange(30)}
    coordinates = {name: (values, {"units": "m" if name == "z" else "km"}) for name, values in lengths.items()}
    mapping = {key: value for key, value in pyproj.CRS(32633).to_cf().items() if key != "crs_wkt"}
    calibration = save_netcdf(tmp_path / "a.nc", VOLUME, coordinates, mapping=mapping).calibration
    assert (calibration.steps("ZYX"), calibration.unit) == ((5, 1000, 1000), "m")
    assert_allclose(
        pyproj.Transformer.from_crs(calibration.crs, 32633).transform(*calibration.to_map(0, 0)), (5e5, 4e6)
    )


def placing(path):
    [pyramid] = json.loads((path / ".zattrs").read_text())["multiscales"]
    return pyramid["axes"], [step[step["type"]] for step in pyramid["datasets"][0]["coordinateTransformations"]]


@pytest.mark.parametrize(("n_frames", "height"), [(1, 0.5), (2, 0.5), (2, -0.5)])
def test_ome_zarr_labels_have_the_axes_and_the_place_of_their_image(tmp_path, n_frames, height):
    scale, shift = {"t": 30, "z": 2, "y": height, "x": 0.5}, {"t": 5, "z": 40, "y": 1, "x": 2}
    units = dict.fromkeys("zyx", "micrometer") | {"t": "second"}
    image = ngff_zarr.to_ngff_image(VOLUME[:n_frames, None], list("tzyx"), scale, shift, axes_units=units)
    ngff_zarr.to_ome_zarr(tmp_path / "a.ome.zarr", ngff_zarr.to_multiscales(image, scale_factors=[]), version="0.4")
    file = open_image(tmp_path / "a.ome.zarr")
    write_labels(tmp_path / "b.ome.zarr", list(VOLUME[:n_frames]), calibration=file.calibration)
    assert placing(tmp_path / "b.ome.zarr") == placing(tmp_path / "a.ome.zarr")
    assert_array_equal(
        [image for image, _ in all_frames(open_beside(tmp_path / "b.ome.zarr", file))], VOLUME[:n_frames]
    )


def test_ome_zarr_labels_of_a_mirrored_scan_claim_no_origin(tmp_path):
    mirrored = Calibration(
        dict.fromkeys("ZYX", 2), "mm", origin=(90, 120, -70), direction=(-1, 0, 0, 0, -1, 0, 0, 0, 1)
    )
    write_labels(tmp_path / "a.ome.zarr", VOLUME, calibration=mirrored)
    assert placing(tmp_path / "a.ome.zarr")[1] == [[2, 2, 2], [0, 0, 0]]


def test_a_mask_with_another_origin_is_refused(tmp_path):
    for name, x in ("a", 10.0), ("b", 500.0):
        write_labels(tmp_path / f"{name}.ome.zarr", PLANE, calibration=Calibration({"Y": 1, "X": 1}, origin=(x, 0, 0)))
    with pytest.raises(ValueError, match="another position"):
        open_beside(tmp_path / "b.ome.zarr", open_image(tmp_path / "a.ome.zarr"))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.gif", "a.tif", "map.tif", "a.img"])
def test_a_grey_palette_is_one_channel(tmp_path, name):
    greys = np.arange(256)[::-1].repeat(3).reshape(256, 3)
    if name in ("map.tif", "a.img"):
        with rasterio.open(tmp_path / name, "w", None, 30, 26, 1, 32633, rasterio.Affine.scale(9), "uint8") as file:
            file.write_colormap(1, {k: (*grey, 255) for k, grey in enumerate(greys.tolist())})
            file.write(PLANE, 1)
    else:
        picture = Image.fromarray(PLANE)
        picture.putpalette(greys.ravel().tolist())
        picture.save(tmp_path / name)
    assert_array_equal(only_frame(tmp_path / name)[0], 255 - PLANE, strict=True)


@pytest.mark.parametrize("names", [("1", "2", "3"), ("a", "A", "b")])
def test_names_that_would_confuse_the_columns_are_dropped(tmp_path, names):
    paths = [tmp_path / str(k) / f"{name}.tif" for k, name in enumerate(names)]
    for path, plane in zip(paths, VOLUME, strict=False):
        path.parent.mkdir()
        tifffile.imwrite(path, plane)
    assert_array_equal(only_frame(file := open_stack(paths))[0], np.moveaxis(VOLUME[:3], 0, -1))
    assert file.channel_names == ()


@pytest.mark.parametrize(("names", "geographic"), [(("lat", "lon"), True), (("y", "x"), False)])
def test_coordinates_without_units_are_longitudes_only_by_name(tmp_path, names, geographic):
    coordinates = {name: (values, {}) for name, (values, _) in zip(names, (NORTH, EAST), strict=True)}
    assert save_netcdf(tmp_path / "a.nc", PLANE, coordinates).calibration.geographic == geographic
