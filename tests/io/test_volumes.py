"""Medical volumes and tomograms. Each is written, or read back, by another library than the one that skregion uses."""

import struct

import mrcfile
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from skregion.io import open_image, write_labels
from tests.io.reading import all_frames, only_frame

pytestmark = pytest.mark.usefixtures("small_chunks")
RNG = np.random.default_rng(0)
VOLUME = RNG.integers(0, 3000, (6, 20, 30), "i2")
LABELS = VOLUME % 5
TURN = Rotation.from_euler("xyz", [10, 20, 30], degrees=True).as_matrix()
SPACING, ORIGIN = (0.5, 0.75, 3.0), (-12.5, 30.25, 7.0)


def assert_labels_lie_at(file, folder, direction=TURN, labels=LABELS):
    for name in ("labels.nii.gz", "labels.nrrd"):
        write_labels(folder / name, labels, calibration=file.calibration)
        written = SimpleITK.ReadImage(folder / name)
        assert_array_equal(SimpleITK.GetArrayFromImage(written), labels.reshape(-1, 20, 30))
        assert_allclose([written.GetOrigin(), written.GetSpacing()], [ORIGIN, SPACING], rtol=1e-5)
        assert_allclose(written.GetDirection(), direction.ravel(), atol=1e-5)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hdr", "a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("depth", [1, 6])
def test_position_carries_over_between_formats(tmp_path, name, depth):
    image, direction = SimpleITK.GetImageFromArray(VOLUME[:depth]), TURN * [1, -1, 1]
    image.SetOrigin(ORIGIN), image.SetSpacing(SPACING), image.SetDirection(direction.ravel())
    SimpleITK.WriteImage(image, tmp_path / name)
    file = open_image(tmp_path / name)
    assert_array_equal(only_frame(file)[0], VOLUME[:depth].squeeze(), strict=True)
    assert file.spacing == pytest.approx((6, 1.5, 1)[depth == 1 :])
    assert (file.notes, file.calibration.unit) == ((), "mm")
    assert_labels_lie_at(file, tmp_path, direction, LABELS[:depth].squeeze())


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
def test_planes_and_vectors(tmp_path, name):
    for pixels, vector in [(VOLUME[0], False), (np.stack([VOLUME, -VOLUME], axis=-1), True)]:
        image = SimpleITK.GetImageFromArray(pixels, isVector=vector)
        image.SetSpacing(SPACING[: image.GetDimension()])
        SimpleITK.WriteImage(image, tmp_path / name)
        assert_array_equal(only_frame(file := open_image(tmp_path / name))[0], pixels)
        write_labels(tmp_path / f"b{name}", np.ones(file.shape, int), calibration=file.calibration, overwrite=True)
        written = SimpleITK.ReadImage(tmp_path / f"b{name}")
        assert (written.GetSize(), written.GetSpacing()) == (image.GetSize(), image.GetSpacing())


def test_nifti_s_rescaling_time_and_both_of_its_positions(tmp_path):
    sheared = np.array([[1, 0.2, 0, 5], [0, 2, 0.3, 6], [0, 0, 3, 7], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(np.stack([VOLUME, VOLUME + 1]).T, None)
    image.set_qform(np.diag([-1, 2, 3, 1]), "scanner")
    image.set_sform(sheared, "mni")
    image.header.set_slope_inter(0.5, -1024)
    image.header["pixdim"][4] = 2.5
    nibabel.save(image, path := tmp_path / "a.nii.gz")
    assert_array_equal([frame for frame, _ in all_frames(path)], nibabel.load(path).get_fdata().T)
    assert all_frames(path)[0][0].min() < 0
    write_labels(tmp_path / "labels.nii", [LABELS, LABELS], calibration=open_image(path).calibration)
    before, after = (nibabel.load(each).header for each in (path, tmp_path / "labels.nii"))
    for form in ("get_qform", "get_sform"):
        for ours, theirs in zip(getattr(after, form)(coded=True), getattr(before, form)(coded=True), strict=True):
            assert_array_equal(ours, theirs)
    assert (after.get_zooms(), after.get_data_shape()) == (before.get_zooms(), before.get_data_shape())
    assert_array_equal(nibabel.load(tmp_path / "labels.nii").get_fdata().T, [LABELS, LABELS])


def test_nifti_s_nan_and_colours(tmp_path):
    holed = np.where(LABELS > 0, VOLUME, np.nan).astype("f4")
    nibabel.save(nibabel.Nifti2Image(holed.T, np.eye(4)), tmp_path / "a.nii")
    assert_array_equal(only_frame(tmp_path / "a.nii")[0], holed)
    colours = RNG.integers(0, 255, (6, 20, 30, 3), "u1")
    packed = colours.view([(name, "u1") for name in "RGB"])[..., 0]
    nibabel.save(nibabel.Nifti1Image(packed.T, np.eye(4)), tmp_path / "b.nii")
    assert_array_equal(only_frame(tmp_path / "b.nii")[0], colours)


def test_nrrd_keeps_its_space_its_units_and_its_time(tmp_path):
    header = {
        "space": "right-anterior-superior",
        "kinds": ["domain"] * 3 + ["time"],
        "space directions": np.vstack([(TURN * SPACING).T, [np.nan] * 3]),
        "space origin": np.array(ORIGIN),
        "space units": ["um"] * 3,
    }
    nrrd.write(str(path := tmp_path / "a.nrrd"), np.stack([VOLUME] * 2).T, dict(header))
    assert_array_equal([frame for frame, _ in all_frames(path)], [VOLUME] * 2)
    write_labels(tmp_path / "labels.nrrd", [LABELS] * 2, calibration=open_image(path).calibration)
    after = nrrd.read_header(str(tmp_path / "labels.nrrd"))
    assert_array_equal([frame for frame, _ in all_frames(tmp_path / "labels.nrrd")], [LABELS] * 2)
    assert_array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "labels.nrrd"))[..., 1], LABELS)
    for key, value in (header | {"kinds": ["domain"] * 3 + ["list"]}).items():
        (assert_allclose if isinstance(value, np.ndarray) else assert_array_equal)(after[key], value)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mrc"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.9])
def test_a_truncated_volume_is_refused(tmp_path, name, kept):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOLUME), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        next(open_image(path).frames())


@pytest.mark.filterwarnings("ignore:Setting the dtype on a NumPy array")  # as mrcfile does to its header
def test_mrc(tmp_path):
    with mrcfile.new(path := tmp_path / "a.mrc", VOLUME.astype("f4")) as file:
        file.header["cella"], file.header["origin"] = tuple(np.multiply(SPACING, VOLUME.shape[::-1])), ORIGIN
    file = open_image(path)
    assert_array_equal(only_frame(file)[0], SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)))
    assert (file.calibration.steps("XYZ"), file.calibration.unit, file.calibration.origin) == (SPACING, "Å", ORIGIN)
    with mrcfile.open(path, "r+") as stored:
        stored.header.mapc, stored.header.mapr, stored.header.maps = 3, 1, 2
    assert open_image(path).calibration.steps("XYZ") == (3, 0.5, 0.75)
    with mrcfile.new(path := tmp_path / "tilts.st", VOLUME) as stored:
        stored.set_image_stack()
    assert open_image(path).n_frames == 6


def test_imod_s_bytes_are_unsigned(tmp_path):
    mrcfile.write(path := tmp_path / "a.rec", VOLUME.astype("i1"))
    assert_array_equal(only_frame(path)[0], VOLUME.astype("i1"))
    data = bytearray(path.read_bytes())
    data[152:160], data[208:212] = struct.pack("<ii", 1146047817, 0), bytes(4)  # and no signature, as in old files
    path.write_bytes(data)
    assert_array_equal(only_frame(path)[0], VOLUME.astype("u1"))


def save_series(folder, volume=VOLUME, number=1, places=None, step=TURN[:, 2] * 3, slopes=(1,) * 6, suffix=""):
    """Write slices under names that are out of order."""
    folder.mkdir(exist_ok=True)
    for k, (plane, place) in enumerate(zip(volume, range(6) if places is None else places, strict=False)):
        data = pydicom.Dataset()
        data.set_pixel_data(plane, "MONOCHROME2", 16)
        data.SOPClassUID, data.Modality = pydicom.uid.CTImageStorage, "CT"
        data.SeriesInstanceUID, data.SeriesNumber, data.SeriesDescription = f"1.2.{number}", number, f"scan {number}"
        data.ImagePositionPatient = [f"{x:.7f}" for x in ORIGIN + place * np.array(step)]
        data.ImageOrientationPatient = [f"{x:.9f}" for x in TURN.T[:2].ravel()]
        data.PixelSpacing, data.SliceThickness = [0.75, 0.5], 5
        data.RescaleSlope, data.RescaleIntercept = slopes[k], -1024
        data.save_as(folder / f"{number}-{k * 5 % 6}{suffix}", enforce_file_format=True)
    return folder


@pytest.mark.parametrize("slopes", [(1,) * 6, (1, 0.25, 20, 1.5, 1, 1)])
def test_dicom_slices_are_sorted_rescaled_and_placed(tmp_path, slopes):
    (save_series(tmp_path / "ct", slopes=slopes) / "notes.txt").write_text("no image")
    file = open_image(tmp_path / "ct")
    assert_array_equal(only_frame(file)[0], VOLUME * np.reshape(slopes, (6, 1, 1)) - 1024)
    assert_labels_lie_at(file, tmp_path)
    assert_array_equal(only_frame(tmp_path / "ct" / "1-0")[0], VOLUME[0] - 1024)


def test_contours_beside_the_slices_are_passed_over(tmp_path):
    contours = pydicom.Dataset()
    contours.SOPClassUID, contours.SOPInstanceUID = pydicom.uid.RTStructureSetStorage, "1.2.3"
    contours.save_as(save_series(tmp_path) / "contours.dcm", implicit_vr=True, enforce_file_format=True)
    assert_array_equal(only_frame(tmp_path)[0], VOLUME - 1024)
    with pytest.raises(ValueError, match="holds no image"):
        open_image(tmp_path / "contours.dcm")


def test_dicom_s_deep_colour_in_runs(tmp_path):
    data = pydicom.Dataset()
    data.set_pixel_data(np.moveaxis(VOLUME[:3], 0, -1).astype("u2"), "RGB", 16)
    data.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    data.compress(pydicom.uid.RLELossless)
    data.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert_array_equal(only_frame(tmp_path / "a.dcm")[0], np.moveaxis(VOLUME[:3], 0, -1))


def test_dicom_s_padding_is_excluded(tmp_path):
    padding = {0x00280120: pydicom.DataElement(0x00280120, "SS", -2000)}
    folder = save_series(tmp_path, np.where(LABELS > 0, VOLUME, -2000).astype("i2"))
    for path in folder.iterdir():
        data = pydicom.dcmread(path)
        data.update(padding)
        data.save_as(path)
    assert_array_equal(only_frame(folder)[1], LABELS > 0)


def test_a_tilted_gantry_shears_the_labels_too(tmp_path):
    step = TURN @ [0, 1, 3]
    write_labels(
        tmp_path / "a.nii", LABELS, calibration=open_image(save_series(tmp_path / "ct", step=step)).calibration
    )
    assert_allclose(
        nibabel.load(tmp_path / "a.nii").affine[:3] @ [0, 0, 5, 1] * [-1, -1, 1], ORIGIN + 5 * step, rtol=1e-5
    )


def test_dicom_that_is_no_single_even_volume_is_refused(tmp_path):
    folder = save_series(save_series(tmp_path / "two", number=10), VOLUME[:3] + 1, number=2)
    with pytest.raises(ValueError, match=r"2 DICOM series \(scan 2: 3 planes, scan 10: 6 planes\)"):
        open_image(folder)
    assert_array_equal(only_frame(folder, series=0)[0], VOLUME[:3] - 1023)
    for cause, places in {"unevenly spaced, 3 to 6 mm": (0, 1, 2, 4, 5), "share a position": (0, 0, 1, 2)}.items():
        with pytest.raises(ValueError, match=cause):
            open_image(save_series(tmp_path / cause, places=places))


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
@pytest.mark.parametrize("kept", [0, 170, 200, 600, -100])
def test_a_truncated_slice_is_refused(tmp_path, kept):
    path = save_series(tmp_path, suffix=".dcm") / "1-0.dcm"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"1-0\.dcm is truncated"):
        next(open_image(tmp_path).frames())
