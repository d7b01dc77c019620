"""ND2, CZI and LIF, and what microscopes and ImageJ add to a TIFF."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from skregion.io import open_image
from tests.io.microscopes import save_czi, save_lif, save_nd2
from tests.io.reading import all_frames, only_frame

pytestmark = pytest.mark.usefixtures("small_chunks")
PIXELS = np.random.default_rng(0).integers(1, 4000, (2, 3, 5, 2, 26, 30), "u2")  # T, position, Z, C, Y and X
COLOURS = np.moveaxis(PIXELS[0, :, 0, 0], 0, -1).astype("u1")
NAMES, METRES = ("DAPI", "GFP"), {"Z": 2e-6, "Y": 0.25e-6, "X": 0.25e-6}


def czi(path):
    places = np.ndindex(PIXELS.shape[:4])
    tiles = [(PIXELS[t, p, z, c], {"C": c, "Z": z + 4, "T": t, "S": p, "X": 99 * p - 7}) for t, p, z, c in places]
    return save_czi(path, tiles, NAMES, METRES)


WRITERS = [
    pytest.param("a.nd2", lambda path: save_nd2(path, PIXELS, NAMES), id="nd2"),
    pytest.param("a.lif", lambda path: save_lif(path, {"TMZCYX": PIXELS}, NAMES, METRES), id="lif"),
    pytest.param("a.czi", czi, id="czi"),
]


@pytest.mark.parametrize(("name", "save"), WRITERS)
def test_axes_names_sizes_and_series(tmp_path, name, save):
    with pytest.raises(ValueError, match=r"holds 3 .*series=0"):
        open_image(save(tmp_path / name))
    file = open_image(tmp_path / name, series=2)
    assert_array_equal([image for image, _ in all_frames(file)], np.moveaxis(PIXELS[:, 2], 2, -1), strict=True)
    assert (file.channel_names, file.calibration.unit) == (NAMES, "um")
    assert file.calibration.steps("ZYX") == pytest.approx((2, 0.25, 0.25))


@pytest.mark.parametrize(("name", "save"), WRITERS)
@pytest.mark.parametrize("kept", [0, 0.001, 0.8])
def test_a_truncated_file_is_refused(tmp_path, name, save, kept):
    path = save(tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        list(open_image(path, series=2).frames())


def test_an_uncalibrated_plane_has_no_pixel_size(tmp_path):
    plane = PIXELS[0, 0, 0, 0]
    paths = [save_nd2(tmp_path / "a.nd2", PIXELS[:1, :1, :1, :1], NAMES[:1], size=0.0)]
    paths += [save_lif(tmp_path / "a.lif", {"YX": plane}, NAMES, {})]
    paths += [save_czi(tmp_path / "a.czi", [(plane, {})])]
    for file in map(open_image, paths):
        assert_array_equal(only_frame(file)[0], plane)
        assert not file.calibration.pixel_size


def test_a_recording_that_was_stopped_keeps_its_complete_frames(tmp_path):
    file = open_image(save_nd2(tmp_path / "a.nd2", PIXELS, NAMES, stored=20), series=1)
    assert_array_equal(only_frame(file)[0], np.moveaxis(PIXELS[0, 1], 1, -1))
    assert file.notes == ("stopped after 20 of 30 planes",)
    with pytest.raises(ValueError, match="stopped after 9 of 30"):
        open_image(save_nd2(tmp_path / "b.nd2", PIXELS, NAMES, stored=9))


def test_a_leica_project_counts_its_images_and_their_tiles(tmp_path):
    images = {"MYX": PIXELS[0, :, 0, 0], "YXS": COLOURS[..., ::-1], "CZYX": PIXELS[:, 0, :, 0]}
    path = save_lif(tmp_path / "a.lif", images, NAMES, METRES)
    for series, expected in enumerate([*images["MYX"], COLOURS, np.moveaxis(images["CZYX"], 0, -1)]):
        assert_array_equal(only_frame(path, series=series)[0], expected)


def test_a_zeiss_mosaic_is_joined_and_its_gaps_are_excluded(tmp_path):
    tiles = [(COLOURS[..., ::-1], {"M": k, "Y": 26 * k - 5, "X": 60 * k + 3}) for k in range(2)]
    image, mask = only_frame(save_czi(tmp_path / "a.czi", tiles))
    assert_array_equal([image[:26, :30], image[26:, 60:]], [COLOURS] * 2)
    assert_array_equal(mask, np.kron([[1, 0, 0], [0, 0, 1]], np.ones((26, 30))))


def test_lsm_s_voxel_size(tmp_path):
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    info["MagicNumber"], info["StructureSize"] = 0x0400494C, info.itemsize
    for axis, n in {"X": 30, "Y": 26, "Z": 5, "Channels": 1, "Time": 1}.items():
        info[f"Dimension{axis}"] = n
    for axis, step in METRES.items():
        info[f"VoxelSize{axis}"] = step
    with tifffile.TiffWriter(tmp_path / "a.lsm") as tiff:
        for z, plane in enumerate(PIXELS[0, 0, :, 0]):
            tiff.write(plane, metadata=None, extratags=[(34412, "B", info.itemsize, info.tobytes(), True)] * (z == 0))
            tiff.write(np.zeros((3, 2, 2), "u1"), metadata=None, subfiletype=1, photometric="rgb", planarconfig=2)
    file = open_image(tmp_path / "a.lsm")
    assert_array_equal(only_frame(file)[0], PIXELS[0, 0, :, 0])
    assert (file.calibration.steps("ZYX"), file.calibration.unit) == (pytest.approx((2, 0.25, 0.25)), "um")


@pytest.mark.parametrize(
    "options",
    [
        {"description": "Aperio Image Library v10\n30x26 (16x16) RGB|AppMag = 40|MPP = 0.2500|Left = 2"},
        {"extratags": [(34682, "s", 0, "[Scan]\r\nPixelWidth=2.5e-007\r\nPixelHeight=2.5e-007\r\n", True)]},
        {"extratags": [(34118, "s", 0, "0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 250.0 nm\r\n", True)]},
    ],
    ids=["Aperio", "FEI", "Zeiss"],
)
def test_a_maker_s_pixel_size_counts_before_the_resolution(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", COLOURS, tile=(16, 16), resolution=(300, 300), metadata=None, **options)
    calibration = open_image(tmp_path / "a.tif").calibration
    assert calibration.steps("YX") == pytest.approx([{"um": 0.25, "nm": 250}[calibration.unit]] * 2)


def test_imagej_s_calibration_of_values(tmp_path):
    stored, path = PIXELS[0, 0, 0, 0], tmp_path / "a.tif"
    x = stored.astype(float)
    for terms, expected in [((-32768, 1), x - 32768), ((2, 0.5, -0.01), 2 + x / 2 - x**2 / 100)]:
        curve = {"cf": len(terms) - 2} | {f"c{k}": float(term) for k, term in enumerate(terms)}
        tifffile.imwrite(path, stored, imagej=True, metadata=curve)
        assert_allclose(only_frame(path)[0], expected, atol=1e-9)
    tifffile.imwrite(path, stored, imagej=True, metadata={"cf": 7, "c0": 1.0})
    with pytest.raises(ValueError, match="no polynomial"):
        open_image(path)
