import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from skregion.io import open_image
from tests.io.reading import only_frame

RNG = np.random.default_rng(0)
GREY = RNG.integers(1, 256, (40, 50), np.uint8)
RGB = RNG.integers(1, 256, (40, 50, 3), np.uint8)
DEEP = RNG.integers(1, 2**16, (40, 50, 3), np.uint16)
STACK = RNG.integers(1, 2**16, (6, 40, 50), np.uint16)
VISIBLE = RNG.random((40, 50)) < 0.8


def save_tiff(path, pixels, **options):
    tifffile.imwrite(path, pixels, photometric="rgb" if pixels.ndim == 3 else "minisblack", **options)


def save_planar(path, pixels):
    colour = {"photometric": "rgb", "planarconfig": "separate"} if pixels.ndim == 3 else {}
    tifffile.imwrite(path, np.moveaxis(pixels, 2, 0) if colour else pixels, **colour)


def netpbm(pixels, largest):
    header = f"P{3 + pixels.ndim} {pixels.shape[1]} {pixels.shape[0]} {largest}\n"
    return header.encode() + pixels.astype(">u2" if largest > 255 else "u1").tobytes()


LOSSLESS = {
    "a.png": lambda path, pixels: path.write_bytes(imagecodecs.png_encode(pixels)),
    "png-misnamed.jpg": lambda path, pixels: path.write_bytes(imagecodecs.png_encode(pixels)),
    "plain.TIF": save_tiff,
    "tiff-without-suffix": save_tiff,
    "big-endian.tif": lambda path, pixels: save_tiff(path, pixels, byteorder=">", metadata=None),
    "lzw.tiff": lambda path, pixels: save_tiff(path, pixels, compression="lzw", predictor=True, rowsperstrip=7),
    "tiled.tif": lambda path, pixels: save_tiff(path, pixels, tile=(16, 16), bigtiff=True, compression="zstd"),
    "a.ome.tif": save_tiff,
    "planar.tif": save_planar,
    "a.pnm": lambda path, pixels: path.write_bytes(netpbm(pixels, np.iinfo(pixels.dtype).max)),
    "a.jp2": lambda path, pixels: path.write_bytes(imagecodecs.jpeg2k_encode(pixels, reversible=True)),
    "jp2-misnamed.png": lambda path, pixels: path.write_bytes(imagecodecs.jpeg2k_encode(pixels, reversible=True)),
    "a.npy": np.save,
    "fortran.npy": lambda path, pixels: np.save(path, np.asfortranarray(pixels)),
    "a.zarr": lambda path, pixels: zarr.save_array(path, pixels),
    "version-2.zarr": lambda path, pixels: zarr.save_array(path, pixels, zarr_format=2),
}


@pytest.mark.parametrize("name", LOSSLESS)
@pytest.mark.parametrize("pixels", [GREY, RGB, DEEP, STACK[0]], ids=["grey", "rgb", "rgb16", "grey16"])
def test_lossless_formats_give_back_the_pixels(tmp_path, name, pixels):
    LOSSLESS[name](tmp_path / name, pixels)
    image, mask = only_frame(tmp_path / name)
    assert_array_equal(image, pixels, strict=True)
    assert mask is None


@pytest.mark.parametrize("pixels", [DEEP, DEEP[..., 0]], ids=["rgb", "grey"])
def test_odd_depths_are_not_stretched(tmp_path, pixels):
    twelve = pixels >> 4
    saved = {
        "a.pnm": (netpbm(twelve, 4095), twelve),
        "b.pnm": (netpbm(pixels % 100, 99), pixels % 100),
        "a.jp2": (imagecodecs.jpeg2k_encode(twelve, bitspersample=12, reversible=True), twelve),
        "a.avif": (imagecodecs.avif_encode(twelve, level=100, bitspersample=12, speed=10, numthreads=1), twelve),
    }
    for name, (data, expected) in saved.items():
        (tmp_path / name).write_bytes(data)
        assert_array_equal(only_frame(tmp_path / name)[0], expected)


def test_twelve_bit_jpeg(tmp_path):
    ramp = np.add.outer(np.arange(40), np.arange(50)).astype("u2") * 45
    data = imagecodecs.jpeg_encode(ramp, level=100, bitspersample=12)
    (path := tmp_path / "a.jpg").write_bytes(data)
    assert_allclose(only_frame(path)[0], ramp, atol=2)
    path.write_bytes(data[:-200])
    with pytest.raises(ValueError, match="truncated"):
        open_image(path)


def test_what_pillow_would_cut_is_refused(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.sgi")
    Image.fromarray(GREY).save(tmp_path / "deep.sgi", bpc=2)
    assert_array_equal(only_frame(tmp_path / "a.sgi")[0], GREY)
    with pytest.raises(ValueError, match="16-bit SGI"):
        open_image(tmp_path / "deep.sgi")


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
def test_a_screen_s_resolution_is_no_pixel_size(tmp_path, suffix):
    for dpi, sizes in {72: {}, 96: {}, 250: {"X": 0.004, "Y": 0.004}}.items():
        Image.fromarray(GREY).save(path := tmp_path / f"a{suffix}", dpi=(dpi, dpi))
        assert open_image(path).calibration.pixel_size == pytest.approx(sizes, rel=1e-3)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4", "f4"])
@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
def test_fits_keeps_its_values_and_its_planes(tmp_path, name, dtype):
    fits.writeto(path := tmp_path / name, STACK.astype(dtype))
    assert_array_equal(only_frame(path)[0], STACK.astype(dtype), strict=True)


def test_fits_scaling_blanks_spectra_and_extensions(tmp_path):
    cube = fits.ImageHDU(np.where(VISIBLE, (STACK // 2).astype("i2"), -1), name="SCI")
    cube.header.update(BSCALE=0.5, BZERO=10, BLANK=-1, CTYPE3="FREQ")
    fits.HDUList([fits.PrimaryHDU(), cube, fits.CompImageHDU(GREY, name="DQ")]).writeto(path := tmp_path / "a.fits")
    with pytest.raises(ValueError, match=r"2 images \(SCI, DQ\)"):
        open_image(path)
    image, mask = only_frame(path, series=0)
    assert_array_equal(mask, VISIBLE)
    assert_array_equal(image[mask], np.moveaxis(STACK // 2, 0, -1)[mask] / 2 + 10)
    assert_array_equal(only_frame(path, series=1)[0], GREY)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
def test_a_palette_becomes_its_colours(tmp_path, suffix):
    picture = Image.fromarray(RGB).quantize(30)
    picture.save(path := tmp_path / f"a{suffix}")
    assert_array_equal(only_frame(path)[0], np.asarray(picture.convert("RGB")), strict=True)


def test_an_imagej_lookup_table_leaves_the_measurements_alone(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, imagej=True, colormap=RNG.integers(0, 2**16, (3, 256), "u2"))
    assert_array_equal(only_frame(path)[0], GREY)


def test_one_bit_images(tmp_path):
    Image.fromarray(VISIBLE).save(tmp_path / "a.png")
    Image.fromarray(VISIBLE).save(tmp_path / "g4.tif", compression="group4")
    tifffile.imwrite(tmp_path / "inverse.tif", ~VISIBLE, photometric="miniswhite")
    for path in tmp_path.iterdir():
        assert_array_equal(only_frame(path)[0] > 0, VISIBLE)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_transparent_pixels_are_excluded(tmp_path, pixels, suffix):
    Image.fromarray(np.dstack([pixels, VISIBLE * GREY])).save(path := tmp_path / f"a{suffix}")
    image, mask = only_frame(path)
    assert_array_equal(image, pixels)
    assert_array_equal(mask, VISIBLE)


@pytest.mark.parametrize("mode", ["L", "P"])
def test_a_transparent_colour_is_excluded(tmp_path, mode):
    Image.fromarray(GREY * VISIBLE).convert(mode).save(path := tmp_path / "a.png", transparency=0)
    assert_array_equal(only_frame(path)[1], VISIBLE)


def test_a_fourth_band_is_no_opacity_unless_it_says_so(tmp_path):
    bands = np.dstack([RGB, VISIBLE * GREY])
    tifffile.imwrite(path := tmp_path / "a.tif", bands, photometric="rgb", extrasamples=["unspecified"])
    image, mask = only_frame(path)
    assert_array_equal(image, bands)
    assert mask is None


@pytest.mark.parametrize(
    ("dtype", "text", "one_band_excludes"),
    [("u1", "0", False), ("i2", "-9999", True), ("f4", "-3.39999999999999996e+38", True)],
)
def test_nodata_is_excluded(tmp_path, dtype, text, one_band_excludes):
    bands, expected = RGB.astype(dtype), VISIBLE.copy()
    bands[~VISIBLE] = float(text)
    bands[0, 0], expected[0, 0] = (1, float(text), 1), not one_band_excludes
    save_tiff(path := tmp_path / "a.tif", bands, extratags=[(42113, "s", 0, text, True)])
    assert_array_equal(only_frame(path)[1], expected)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    Image.frombytes("CMYK", (50, 40), np.dstack([RGB, GREY]).tobytes()).save(path := tmp_path / f"a{suffix}")
    with Image.open(path) as picture:
        assert_allclose(only_frame(path)[0], np.asarray(picture.convert("RGB")), atol=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(path := tmp_path / f"a{suffix}", exif=exif, dpi=(100, 200))
    with Image.open(path) as picture:
        assert_array_equal(only_frame(path)[0], np.asarray(ImageOps.exif_transpose(picture)))
    assert open_image(path).spacing == pytest.approx((2, 1) if orientation > 4 else (1, 2), rel=1e-3)


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TZCYX", {"imagej": True, "resolution": (2, 2), "metadata": {"spacing": 1.5, "unit": "micron"}}),
        ("CTZYX", {"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1.5}}),
        (
            "ZCTYX",
            {
                "ome": True,
                "metadata": {
                    "PhysicalSizeX": 0.5,
                    "PhysicalSizeY": 0.5,
                    "PhysicalSizeZ": 1500,
                    "PhysicalSizeZUnit": "nm",
                },
            },
        ),
    ],
)
def test_hyperstacks_name_their_axes(tmp_path, axes, options):
    series = RNG.integers(0, 255, (2, 3, 10, 12, 4), np.uint8)
    stored = series.transpose(["TZYXC".index(axis) for axis in axes])
    options = {**options, "metadata": {**options["metadata"], "axes": axes}}
    tifffile.imwrite(path := tmp_path / "a.tif", stored, photometric="minisblack", **options)
    file = open_image(path)
    for lazy in (False, True):
        assert_array_equal([image for image, _ in file.frames(lazy=lazy)], series)
    assert file.spacing == pytest.approx((3, 1, 1))
    assert (file.calibration.pixel_size["X"], file.calibration.unit) == (0.5, "um")


@pytest.mark.parametrize("name", ["a.npy", "a.tif"])
def test_unnamed_axes_in_doubt_have_to_be_named(tmp_path, name):
    path = tmp_path / name
    np.save(path, STACK[:3]) if name == "a.npy" else tifffile.imwrite(path, STACK[:3], photometric="minisblack")
    with pytest.raises(ValueError, match="channel_axis=0"):
        open_image(path)
    assert_array_equal(only_frame(path, channel_axis=None)[0], STACK[:3])
    assert_array_equal(only_frame(path, channel_axis=0)[0], np.moveaxis(STACK[:3], 0, -1))
    assert open_image(path, axes="tyx").n_frames == 3
    for axes in ("YX", "YYX", "QYX", "TZC"):
        with pytest.raises(ValueError, match="does not fit"):
            open_image(path, axes=axes)


def test_slices_saved_as_colours_can_be_renamed(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK[:4], photometric="rgb", planarconfig="separate")
    image, mask = only_frame(path, axes="ZYX")
    assert_array_equal(image, STACK[:4])
    assert mask is None


def test_separate_images_need_a_choice_but_thumbnails_do_not(tmp_path):
    for name, images in {"thumbnail.tif": (GREY, GREY[::4, ::4]), "two.tif": (GREY, RGB)}.items():
        with tifffile.TiffWriter(tmp_path / name) as writer:
            for image in images:
                writer.write(image)
    assert_array_equal(only_frame(tmp_path / "thumbnail.tif")[0], GREY)
    assert_array_equal(only_frame(tmp_path / "two.tif", series=1)[0], RGB)
    with pytest.raises(ValueError, match="2 separate images"):
        open_image(tmp_path / "two.tif")


def test_lazy_chunks_tile_the_image(tmp_path):
    wide = RNG.integers(0, 255, (20, 5000), np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", wide, tile=(16, 256), extratags=[(274, "H", 1, 6, True)])
    assert next(open_image(path).frames(lazy=True))[0].npartitions == 3
    assert_array_equal(only_frame(path)[0], np.rot90(wide, -1))


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"metadata": None, "compression": "zlib"}])
def test_part_of_a_stack_never_passes_for_the_whole(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK, **options)
    whole = path.read_bytes()
    for length in range(8, len(whole), 499):
        path.write_bytes(whole[:length])
        try:
            [(image, _)] = open_image(path, channel_axis=None).frames()
        except ValueError:
            continue
        assert image.size == STACK.size  # only trailing metadata was lost
        assert sorted(image.flat) == sorted(STACK.flat)


def test_what_is_no_image_is_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], object))
    np.save(tmp_path / "complex.npy", GREY * 1j)
    np.save(tmp_path / "empty.npy", GREY[:0])
    Image.fromarray(GREY).save(tmp_path / "moving.png", save_all=True, append_images=[Image.fromarray(~GREY)])
    (tmp_path / "notes.txt").write_text("no image")
    (tmp_path / "folder").mkdir()
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=r"no \.npy array|no image|animation|not a readable|no Zarr"):
            open_image(path)
    with pytest.raises(FileNotFoundError):
        open_image(tmp_path / "missing.png")
