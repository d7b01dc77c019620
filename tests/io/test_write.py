import csv

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

from skregion.io import Calibration, open_image, write_labels, write_table
from skregion.io._calibration import MICROMETRES
from skregion.io._staging import staged

LABELS = np.arange(12).reshape(3, 4)


def read(path):
    return zarr.open_array(path, mode="r")[...] if path.suffix == ".zarr" else tifffile.imread(path)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
@pytest.mark.parametrize(("largest", "dtype"), [(0, "u1"), (255, "u1"), (256, "u2"), (65535, "u2"), (65536, "u4")])
def test_the_smallest_type_is_used(tmp_path, name, largest, dtype):
    labels = np.array([[0, largest]])
    write_labels(tmp_path / name, labels)
    assert_array_equal(read(tmp_path / name), labels.astype(dtype), strict=True)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("n_frames", [1, 3])
@pytest.mark.parametrize("shape", [(700,), (1, 1), (5, 1), (520, 1030), (3, 20, 4), (2, 130, 3)])
def test_labels_read_back(tmp_path, shape, n_frames, lazy, name):
    frames = np.random.default_rng(0).integers(0, 4, (n_frames, *shape))
    write_labels(tmp_path / name, [da.from_array(frame, chunks=300) if lazy else frame for frame in frames])
    file = open_image(tmp_path / name)
    assert (file.n_frames, file.shape[-len(shape) :]) == (n_frames, shape)
    assert_array_equal(read(tmp_path / name).reshape(frames.shape), frames)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_lazy_labels_are_computed_once_and_written_as_tiles(tmp_path):
    calls = []
    lazy = da.ones((600, 600), chunks=300, dtype=int).map_blocks(lambda x: calls.append(1) or x, meta=LABELS)
    write_labels(tmp_path / "a.tif", lazy)
    assert len(calls) == 4
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.pages.first.is_tiled


def test_imagej_gets_the_voxel_size(tmp_path):
    write_labels(
        tmp_path / "a.tif", np.stack([LABELS] * 2), calibration=Calibration({"Z": 3, "Y": 0.5, "X": 0.25}, "um")
    )
    with Image.open(tmp_path / "a.tif") as picture:
        assert (picture.tag_v2[282], picture.tag_v2[283], picture.tag_v2[296]) == (4, 2, 1)
        assert {"slices=2", "spacing=3", "unit=um"} <= set(picture.tag_v2[270].split())


def test_ome_gets_the_voxel_size(tmp_path):
    calibration = Calibration({"Z": 3000, "Y": 500, "X": 250}, "nm")
    write_labels(tmp_path / "a.tif", np.stack([LABELS * 10**5] * 2), calibration=calibration)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "ZYX"] == [3, 0.5, 0.25]


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.zarr", "a.ome.zarr", "a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize(
    ("step", "unit"), [(1e-10, "m"), (0.25, "um"), (3, "Å"), (0.01, "inch"), (1e-11, ""), (2e9, "nm")]
)
def test_labels_are_known_as_such_and_keep_any_pixel_size(tmp_path, name, step, unit):
    sizes = {"Z": 4 * step, "Y": 2 * step, "X": step}
    write_labels(tmp_path / name, np.stack([LABELS] * 2), calibration=Calibration(sizes, unit))
    file = open_image(tmp_path / name)
    assert file.holds_labels
    assert_array_equal(next(file.frames())[0][..., 0], [LABELS] * 2)
    factor = MICROMETRES[file.calibration.unit] / MICROMETRES[unit] if unit else 1
    assert {axis: size * factor for axis, size in file.calibration.pixel_size.items()} == pytest.approx(
        sizes, abs=0, rel=1e-6
    )


def test_an_image_is_not_taken_for_labels(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", LABELS.astype("u1"), imagej=True)
    zarr.save_array(tmp_path / "a.zarr", LABELS)
    assert [open_image(path).holds_labels for path in tmp_path.iterdir()] == [False, False]


def test_drafts_are_made_with_ordinary_permissions(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with staged(tmp_path / "a.txt", overwrite=False) as draft:
        draft.touch()
        assert draft.parent.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_a_file_is_replaced_only_when_told_and_only_by_a_whole_one(tmp_path, name):
    def fail(block):
        raise RuntimeError("midway")

    write_labels(path := tmp_path / name, LABELS)
    with pytest.raises(FileExistsError):
        write_labels(path, LABELS + 1)
    with pytest.raises(RuntimeError, match="midway"):
        write_labels(path, da.from_array(LABELS).map_blocks(fail, meta=LABELS), overwrite=True)
    assert_array_equal(read(path), LABELS)
    write_labels(path, LABELS + 1, overwrite=True)
    assert_array_equal(read(path), LABELS + 1)
    assert list(tmp_path.iterdir()) == [path]


def test_an_ordinary_folder_is_never_replaced(tmp_path):
    (tmp_path / "a.zarr").mkdir()
    with pytest.raises(IsADirectoryError):
        write_labels(tmp_path / "a.zarr", LABELS, overwrite=True)


@pytest.mark.parametrize(
    ("name", "labels", "cause"),
    [("a.png", LABELS, "end the name"), ("a.tif", -LABELS, "negative"), ("a.tif", LABELS / 2, "integers")],
)
def test_bad_labels_are_refused(tmp_path, name, labels, cause):
    with pytest.raises(ValueError, match=cause):
        write_labels(tmp_path / name, labels)
    assert not list(tmp_path.iterdir())


def test_a_table_keeps_every_digit(tmp_path):
    table = {"label": np.arange(1, 4), "mean": 1e9 + np.random.default_rng(0).random(3)}
    write_table(tmp_path / "a.csv", table)
    read_back = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)
    for name, column in table.items():
        assert_array_equal(read_back[name], column)


def test_text_in_a_table_stays_text(tmp_path):
    risky = ["=1+1", "+a", "-b.tif", "@c", " =d", "007", "1e5", "2024-01-05", "SEPT2", "TRUE"]
    plain = ["a.tif", "001.tif", "細胞", 'x,"y"', "a;=b"]
    write_table(path := tmp_path / "a.csv", {"=name": np.array(risky + plain), "value": -np.arange(15)})
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as stream:
        names, values = zip(*csv.reader(stream), strict=True)
    assert list(names) == [f"'{word}" for word in ("=name", *risky)] + plain
    assert list(map(int, values[1:])) == list(range(0, -15, -1))
    assert '"a;=b"' in path.read_text(encoding="utf-8")
