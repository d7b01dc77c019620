"""Rasters: their values, their missing pixels, and labels that lie on them."""

import dask.array as da
import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from skregion.io import Calibration, open_image, open_stack, write_labels
from tests.io.reading import all_frames, only_frame

pytestmark = pytest.mark.usefixtures("small_chunks")
RNG = np.random.default_rng(0)
BANDS = RNG.integers(1, 2**14, (3, 40, 50), "u2")
PIXELS = np.moveaxis(BANDS, 0, -1)
VISIBLE = RNG.random((40, 50)) < 0.8
LABELS = VISIBLE * (1 + np.tri(40, 50, dtype=int))
TRANSFORM = rasterio.Affine(10, 0, 5e5, 0, -20, 4e6)
LOSSLESS_JP2 = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100, "nbits": 15}


def save(path, bands, mask=None, names=(), scales=None, **options):
    options = {"driver": "GTiff", "crs": "EPSG:32633", "transform": TRANSFORM, "dtype": bands.dtype} | options
    with rasterio.open(path, "w", count=len(bands), height=40, width=50, **options) as file:
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
        for band, name in enumerate(names, 1):
            file.set_band_description(band, name)
        if scales:
            file.scales, file.offsets = scales
    return path


def assert_labels_lie_on(file, folder, transform=TRANSFORM, epsg=32633):
    write_labels(path := folder / "labels.tif", LABELS, calibration=file.calibration, overwrite=True)
    with rasterio.open(path) as labels:
        assert labels.transform.almost_equals(transform)
        assert (labels.crs and labels.crs.to_epsg(), labels.nodata) == (epsg, 0)
        assert_array_equal(labels.read(1), LABELS)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {}),
        ("a.tif", {"interleave": "band", "tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "zstd"}),
        ("a.tif", {"driver": "COG"}),
        ("a.jp2", LOSSLESS_JP2),
        ("a.dat", {"driver": "ENVI", "interleave": "bil"}),
        ("a.img", {"driver": "ENVI", "interleave": "bip"}),
        ("a", {"driver": "ENVI"}),
        ("a.img", {"driver": "HFA"}),
    ],
)
def test_values_names_and_position(tmp_path, name, options):
    file = open_image(save(tmp_path / name, BANDS, names=("red", "green", "NIR"), **options))
    assert_array_equal(only_frame(file)[0], PIXELS, strict=True)
    assert file.channel_names == ("red", "green", "NIR")
    assert (file.spacing, file.calibration.steps("YX"), file.calibration.unit) == ((2, 1), (20, 10), "m")
    assert_labels_lie_on(file, tmp_path)


def test_envi_by_its_header_and_cut_short(tmp_path):
    path = save(tmp_path / "a.dat", BANDS, driver="ENVI")
    assert_array_equal(only_frame(tmp_path / "a.hdr")[0], PIXELS)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated"):
        open_image(path)


@pytest.mark.parametrize(("name", "options"), [("a.tif", {"compress": "deflate"}), ("a.jp2", LOSSLESS_JP2)])
def test_a_truncated_raster_is_refused(tmp_path, name, options):
    path = save(tmp_path / name, BANDS, **options)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(ValueError, match="truncated"):
        next(open_image(path).frames())


def test_a_vrt_of_bands_with_their_own_types_and_nodata(tmp_path):
    save(tmp_path / "a.tif", BANDS[:1] * VISIBLE)
    save(tmp_path / "b.tif", np.where(np.tri(40, 50), BANDS[1:2] / 4, -1).astype("f4"))
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}" band="{band}"><NoDataValue>{nodata}</NoDataValue><SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{name}</SourceFilename></SimpleSource></VRTRasterBand>'
        for band, name, kind, nodata in [(1, "a.tif", "UInt16", 0), (2, "b.tif", "Float32", -1)]
    )
    place = "<SRS>EPSG:32633</SRS><GeoTransform>5e5, 10, 0, 4e6, 0, -20</GeoTransform>"
    (tmp_path / "a.vrt").write_text(f'<VRTDataset rasterXSize="50" rasterYSize="40">{place}{bands}</VRTDataset>')
    image, mask = only_frame(file := open_image(tmp_path / "a.vrt"))
    assert_array_equal(mask, VISIBLE & np.tri(40, 50, dtype=bool))
    assert_array_equal(image[mask], PIXELS[mask, :2] / [1, 4])
    assert {path.name for path in file.companions} == {"a.tif", "b.tif"}
    assert_labels_lie_on(file, tmp_path)


@pytest.mark.parametrize("internal", [True, False])
@pytest.mark.parametrize("count", [1, 3])
def test_mask_bands(tmp_path, internal, count):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal):
        path = save(tmp_path / "a.tif", BANDS[:count], mask=VISIBLE)
    assert_array_equal(only_frame(path)[1], VISIBLE)


@pytest.mark.parametrize(("name", "driver"), [("a.jpg", "JPEG"), ("a.png", "PNG")])
def test_a_picture_s_mask_band(tmp_path, name, driver):
    assert_array_equal(only_frame(save(tmp_path / name, BANDS.astype("u1"), mask=VISIBLE, driver=driver))[1], VISIBLE)


def test_a_map_of_one_bit_is_grey(tmp_path):
    assert_array_equal(only_frame(save(tmp_path / "a.tif", VISIBLE[None].astype("u1"), nbits=1))[0], VISIBLE)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("place", [{}, {"crs": None, "transform": None}])
def test_lerc_keeps_its_nan(tmp_path, place):
    bands = np.where(VISIBLE, BANDS[:1], np.nan).astype("f4")
    assert_array_equal(only_frame(save(tmp_path / "a.tif", bands, compress="lerc", **place))[0], bands[0])


def test_infrared_is_not_taken_for_opacity(tmp_path):
    bands = np.concatenate([BANDS, BANDS[:1] * VISIBLE]).astype("u1")
    path = save(tmp_path / "a.tif", bands)  # GDAL tags the last of four bands of bytes as opacity
    with pytest.raises(ValueError, match="axes=YXC if it is data"):
        open_image(path)
    assert_array_equal(only_frame(path, axes="YXC")[0], np.moveaxis(bands, 0, -1))
    with pytest.raises(ValueError, match="would lose the file's position"):
        open_image(path, axes="CYX")
    bands[3] = 255 * VISIBLE
    assert_array_equal(only_frame(save(path, bands))[1], VISIBLE)


def test_scales_and_offsets_are_applied_after_nodata(tmp_path):
    image, mask = only_frame(save(tmp_path / "a.tif", BANDS * VISIBLE, nodata=0, scales=([1, 2, 0.5], [-9, 0, 1])))
    assert_array_equal(mask, VISIBLE)
    assert_array_equal(image[mask], PIXELS[mask] * [1, 2, 0.5] + [-9, 0, 1])


@pytest.mark.parametrize("dtype", ["complex_int16", "complex64"])
def test_complex_radar_is_its_power(tmp_path, dtype):
    path = save(tmp_path / "a.tif", (BANDS[:1] + 1j * BANDS[1:2]).astype("c8") * VISIBLE, dtype=dtype, nodata=0)
    image, mask = only_frame(path)
    assert_allclose(image, (BANDS[:2].astype(float) ** 2).sum(axis=0) * VISIBLE, rtol=1e-6)
    assert_array_equal(mask, VISIBLE)
    assert open_image(path).notes == ("complex values taken as power",)


@pytest.mark.parametrize(
    ("name", "world"), [("a.png", "a.pgw"), ("a.jpg", "a.wld"), ("a.tif", "a.tfw"), ("A.TIF", "A.TFW")]
)
def test_world_files(tmp_path, name, world):
    Image.fromarray(PIXELS.astype("u1")).save(tmp_path / name)
    (tmp_path / world).write_text("10\n0\n0\n-20\n500005\n3999990\n")  # the centre of the first pixel
    file = open_image(tmp_path / name)
    assert (only_frame(file)[0].shape, file.spacing) == (PIXELS.shape, (2, 1))
    assert_labels_lie_on(file, tmp_path, epsg=None)


def test_control_points_and_rational_polynomials_carry_over(tmp_path):
    points = [GroundControlPoint(row, col, 15 + col / 99, 45 - row / 99, 7) for row in (0, 40) for col in (0, 50)]
    terms = [1.0] + [0.25] * 19
    rpcs = RPC(1, 2, 45, 3, terms, terms, 4, 5, 15, 6, terms, terms, 7, 8)
    source = save(tmp_path / "a.tif", BANDS, transform=None, gcps=points, crs="EPSG:4326", rpcs=rpcs)
    write_labels(tmp_path / "labels.tif", LABELS, calibration=open_image(source).calibration)
    with rasterio.open(source) as before, rasterio.open(tmp_path / "labels.tif") as after:
        assert [point.asdict() for point in after.gcps[0]] == [point.asdict() for point in before.gcps[0]]
        assert (after.gcps[1], after.rpcs) == (before.gcps[1], before.rpcs)


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:2263", "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +R=6e6"]
)
def test_a_turned_grid_in_any_crs_carries_over(tmp_path, crs):
    turned = rasterio.Affine(0.003, 0.004, 10, 0.004, -0.003, 40)
    calibration = open_image(source := save(tmp_path / "a.tif", BANDS, crs=crs, transform=turned)).calibration
    assert calibration.steps("YX") == pytest.approx((0.005, 0.005))
    write_labels(tmp_path / "labels.tif", LABELS, calibration=calibration)
    with rasterio.open(source) as before, rasterio.open(tmp_path / "labels.tif") as after:
        assert (after.crs, after.transform) == (before.crs, turned)
    assert_labels_lie_on(open_image(save(tmp_path / "b.tif", BANDS)), tmp_path)  # nothing stale is left beside them


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("n_frames", [1, 3, 4])
def test_a_map_s_frames_are_its_bands(tmp_path, lazy, n_frames):
    frames = [LABELS * (1 + time) for time in range(n_frames)]
    calibration = Calibration(crs="EPSG:32633", transform=TRANSFORM[:6])
    write_labels(path := tmp_path / "a.tif", [da.from_array(f) if lazy else f for f in frames], calibration=calibration)
    with rasterio.open(path) as written:
        assert_array_equal(written.read(), frames)
    with tifffile.TiffFile(path) as tiff:
        assert tiff.geotiff_metadata["ProjectedCSTypeGeoKey"] == 32633
    file = open_image(path)
    assert_array_equal([image for image, _ in all_frames(file)], frames)
    assert (file.holds_labels, file.calibration.transform) == (True, TRANSFORM[:6])


def test_bands_in_separate_files_are_stacked(tmp_path):
    paths = [
        save(tmp_path / "B03.jp2", BANDS[:1], **LOSSLESS_JP2),
        save(tmp_path / "B04.tif", BANDS[1:2] * VISIBLE, nodata=0),
    ]
    file = open_stack([*paths, save(tmp_path / "B08.tif", BANDS[2:] / 2)])
    image, mask = only_frame(file)
    assert_array_equal(mask, VISIBLE)
    assert_array_equal(image[mask], PIXELS[mask] / [1, 1, 2])
    assert file.channel_names == ("B03", "B04", "B08")
    assert_labels_lie_on(file, tmp_path)
    for other in ({"transform": rasterio.Affine(10, 0, 5e5 + 10, 0, -20, 4e6)}, {"crs": "EPSG:32634"}):
        with pytest.raises(ValueError, match=r"B11\.tif is not on the grid of B03\.jp2"):
            open_stack([*paths, save(tmp_path / "B11.tif", BANDS[:1], **other)])


def save_netcdf(path, variables, coordinates=True, **attributes):
    with netCDF4.Dataset(path, "w") as file:
        for name, (dimensions, values) in variables.items():
            for dimension, length in zip(dimensions, values.shape, strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, length)
            file.createVariable(name, values.dtype, dimensions, fill_value=0)[...] = values
            file[name].setncatts(attributes | {"grid_mapping": "crs"} if coordinates else attributes)
        if coordinates:  # south to north, and with no attribute that says what they are
            file.createVariable("x", "f8", "x")[:] = 5e5 + 5 + 10 * np.arange(50)
            file.createVariable("y", "f8", "y")[:] = (4e6 - 10 - 20 * np.arange(40))[::-1]
            file.createVariable("crs", "i4").crs_wkt = rasterio.CRS.from_epsg(32633).to_wkt()
    return path


def test_netcdf_is_unpacked_and_placed(tmp_path):
    cube = np.stack([BANDS * VISIBLE, BANDS])[..., ::-1, :]
    path = save_netcdf(tmp_path / "a.nc", {"v": (("time", "band", "y", "x"), cube)}, scale_factor=0.5, add_offset=3.0)
    (_, mask), (image, _) = all_frames(path)
    assert_array_equal(mask, VISIBLE)
    assert_array_equal(image, PIXELS / 2 + 3)
    assert_labels_lie_on(open_image(path), tmp_path)


@pytest.mark.parametrize("form", ["NC", "NC4"])
def test_truncated_netcdf_is_refused(tmp_path, form):
    rasterio.shutil.copy(
        save(tmp_path / "a.tif", BANDS.astype("f8")), path := tmp_path / "a.nc", driver="netCDF", format=form
    )
    path.write_bytes(path.read_bytes()[:-8000])
    with pytest.raises(ValueError, match="truncated"):
        next(open_image(path).frames())


def test_netcdf_with_x_before_y(tmp_path):
    file = open_image(save_netcdf(tmp_path / "a.nc", {"v": (("x", "y"), BANDS[0, ::-1].T)}))
    image, _ = only_frame(file)
    x, y = rasterio.transform.xy(rasterio.Affine(*file.calibration.transform), *np.indices(image.shape).reshape(2, -1))
    assert_array_equal(image.ravel(), BANDS[0][rasterio.transform.rowcol(TRANSFORM, x, y)])


def test_netcdf_without_coordinates_keeps_its_rows_and_its_dimensions(tmp_path):
    assert_array_equal(only_frame(save_netcdf(tmp_path / "a.nc", {"v": (("z", "y", "x"), BANDS)}, False))[0], BANDS)
    with pytest.raises(ValueError, match=r"\(member, y, x\)"):
        open_image(save_netcdf(tmp_path / "b.nc", {"v": (("member", "y", "x"), BANDS)}, False))


def test_netcdf_s_variables_are_chosen_or_stacked(tmp_path):
    variables = {name: (("y", "x"), band[::-1]) for name, band in zip(["vv", "hh", "vh"], BANDS, strict=True)}
    with pytest.raises(ValueError, match=r"3 variables \(hh, vh, vv\)"):
        open_image(path := save_netcdf(tmp_path / "a.nc", variables))
    assert_array_equal(only_frame(path, series=2)[0], BANDS[0])
    assert_array_equal(only_frame(file := open_stack([path]))[0], PIXELS[..., [1, 2, 0]])
    assert file.channel_names == ("hh", "vh", "vv")


def test_the_bands_that_gdal_writes_to_netcdf_are_channels(tmp_path):
    rasterio.shutil.copy(save(tmp_path / "a.tif", BANDS.astype("i2")), tmp_path / "a.nc", driver="netCDF")
    assert_array_equal(only_frame(tmp_path / "a.nc")[0], PIXELS)
    assert_labels_lie_on(open_image(tmp_path / "a.nc"), tmp_path)
