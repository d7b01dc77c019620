"""The kinds of DICOM beyond a folder of plain slices, which test_volumes.py has."""

import gzip
import shutil
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid

from skregion.io import open_image, write_labels
from skregion.io._calibration import to_affine
from skregion.io._write import default_ending
from tests.io.reading import all_frames, only_frame

pytestmark = pytest.mark.usefixtures("small_chunks")
VOLUME = np.random.default_rng(0).integers(1, 3000, (6, 26, 30), "u2")
PLANE, AXIAL = VOLUME[0], {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [0.5, 0.25]}


def item(**fields):
    data = pydicom.Dataset()
    data.update(fields)
    return data


def save(path, pixels, kind="MONOCHROME2", bits=16, **fields):
    data = item(SOPClassUID=uid.CTImageStorage, SeriesInstanceUID="1.2")
    data.set_pixel_data(pixels, kind, bits)
    data.update(fields)
    data.save_as(path, enforce_file_format=True)
    return path


def at(z, y=0):
    return AXIAL | {"ImagePositionPatient": [0, y, z]}


def enhanced(path, pixels, depths, slopes=(1,) * 6, times=(1,) * 6):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.25], SliceThickness=9)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    own = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])],
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=-5)],
            FrameContentSequence=[item(TemporalPositionIndex=time)],
        )
        for z, slope, time in zip(depths, slopes, times, strict=False)
    ]
    return save(path, pixels, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=own)


def test_an_enhanced_file_s_frames_are_each_placed_and_rescaled(tmp_path):
    order, slopes = [3, 0, 4, 1, 5, 2], [1, 2, 0.5, 1, 3, 1]
    file = open_image(enhanced(tmp_path / "a.dcm", VOLUME[order], [2 * k + 7 for k in order], np.take(slopes, order)))
    assert_array_equal(only_frame(file)[0], VOLUME * np.reshape(slopes, (6, 1, 1)) - 5)
    assert_allclose(to_affine(file.calibration) @ [4, 2, 5, 1], [1, 1, 17, 1])
    with pytest.raises(ValueError, match="unevenly spaced"):
        open_image(enhanced(tmp_path / "a.dcm", VOLUME, [0, 2, 4, 6, 8, 12]))


def test_enhanced_files_of_one_frame_make_a_volume(tmp_path):
    for k in range(6):
        enhanced(tmp_path / f"{9 - k}.dcm", VOLUME[k], [2 * k])
    assert_array_equal(only_frame(file := open_image(tmp_path))[0], VOLUME.astype(int) - 5)
    assert file.calibration.steps("ZYX") == (2, 0.5, 0.25)


def test_repeated_positions_are_frames_in_the_order_of_time_or_echo(tmp_path):
    path = enhanced(tmp_path / "a.dcm", VOLUME[[3, 0, 1, 4, 5, 2]], [0, 0, 2, 2, 4, 4], times=[2, 1, 1, 2, 2, 1])
    assert_array_equal([image + 5 for image, _ in all_frames(path)], VOLUME.reshape(2, 3, 26, 30))
    path.unlink()
    for k in range(6):
        save(tmp_path / f"{k * 5 % 6}.dcm", VOLUME[k], EchoTime=9 + k // 3, InstanceNumber=9 - k, **at(k % 3))
    assert_array_equal([image for image, _ in all_frames(tmp_path)], VOLUME.reshape(2, 3, 26, 30))
    assert "share a position" in open_image(tmp_path).notes[0]


def test_a_localizer_in_a_series_is_an_image_of_its_own(tmp_path):
    save(tmp_path / "0.dcm", PLANE, **at(0) | {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]})
    for k in range(6):
        save(tmp_path / f"{k + 1}.dcm", VOLUME[k], **at(k))
    assert_array_equal(only_frame(tmp_path, series=0)[0], VOLUME)
    write_labels(tmp_path / "a.nii", PLANE, calibration=open_image(tmp_path, series=1).calibration)
    assert_allclose(SimpleITK.ReadImage(tmp_path / "a.nii").TransformIndexToPhysicalPoint((4, 2, 0)), (0, 1, -1))


def region(size, units=3):
    return item(PhysicalUnitsXDirection=units, PhysicalUnitsYDirection=3, PhysicalDeltaX=2 * size, PhysicalDeltaY=size)


@pytest.mark.parametrize(
    ("fields", "known"),
    [
        ({"PixelSpacing": [0.1, 0.2], "ImagerPixelSpacing": [0.15, 0.3]}, True),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.1, 0.2]}, True),
        ({"NominalScannedPixelSpacing": [0.1, 0.2]}, True),
        ({"SequenceOfUltrasoundRegions": [region(0.01), region(0.01), region(5.0, units=4)]}, True),
        ({"SequenceOfUltrasoundRegions": [region(0.01), region(0.02)]}, False),
        ({"PixelSpacing": None}, False),
        (at(3) | {"PixelSpacing": None}, False),
    ],
)
def test_a_pixel_size_is_read_wherever_it_is_stated_and_never_invented(tmp_path, fields, known):
    calibration = open_image(save(tmp_path / "a.dcm", PLANE, **fields)).calibration
    assert calibration.pixel_size == ({"Y": 0.1, "X": 0.2} if known else {})


@pytest.mark.parametrize("timing", [{"FrameTime": 30}, {"FrameTimeVector": [0, 30, 35, 30, 33, 31]}, {}])
def test_frames_without_positions_are_no_volume(tmp_path, timing):
    file = open_image(save(tmp_path / "a.dcm", VOLUME, **timing))
    assert_array_equal([image for image, _ in all_frames(file)], VOLUME)
    assert not file.calibration.pixel_size


def test_doses_and_emission_tomograms_are_placed_by_their_offsets(tmp_path):
    dose = save(
        tmp_path / "a.dcm", VOLUME, DoseGridScaling=0.5, GridFrameOffsetVector=[0, -2, -4, -6, -8, -10], **at(10)
    )
    tomogram = {"SliceVector": [1, 2, 3, 4, 5, 6], "SpacingBetweenSlices": -2, "RescaleSlope": 0.5}
    for path in dose, save(tmp_path / "b.dcm", VOLUME, DetectorInformationSequence=[item(**at(10))], **tomogram):
        assert_array_equal(only_frame(file := open_image(path))[0], VOLUME[::-1] / 2)
        assert_allclose(to_affine(file.calibration), np.diag([0.25, 0.5, 2, 1]))


def test_look_up_tables_inversion_and_real_world_values(tmp_path):
    table = item(LUTDescriptor=[3000, 0, 16])
    table.add_new("LUTData", "OW", (7 * np.arange(3000, dtype="<u2")).tobytes())
    quantity = [item(RealWorldValueSlope=0.25, RealWorldValueIntercept=1.0)]
    for fields, expected in [
        ({"ModalityLUTSequence": [table]}, 7 * PLANE),
        ({"RealWorldValueMappingSequence": quantity}, PLANE / 4 + 1),
        ({"kind": "MONOCHROME1", "bits": 12}, 4095 - PLANE),
        ({"kind": "MONOCHROME1", "bits": 12, "RescaleSlope": 2, "RescaleIntercept": 1}, 2 * (4095 - PLANE) + 1),
    ]:
        assert_array_equal(only_frame(save(tmp_path / "a.dcm", PLANE, **fields))[0], expected)


def test_floats(tmp_path):
    data = pydicom.dcmread(save(path := tmp_path / "a.dcm", PLANE))
    del data.PixelData, data.BitsStored, data.HighBit, data.PixelRepresentation
    data.BitsAllocated, data.FloatPixelData = 32, (PLANE / 4).astype("<f4").tobytes()
    data.save_as(path)
    assert_array_equal(only_frame(path)[0], PLANE / 4)


def test_a_range_of_padding_is_excluded_whatever_each_slice_s_slope(tmp_path):
    stored = VOLUME.astype("i2") - 2000
    for k in range(6):
        data = pydicom.dcmread(save(path := tmp_path / f"{k}.dcm", stored[k], RescaleSlope=k + 1, **at(k)))
        data.add_new("PixelPaddingValue", "US", 2**16 - 1900)
        data.add_new("PixelPaddingRangeLimit", "SS", -1500)
        data.save_as(path)
    assert_array_equal(only_frame(tmp_path)[1], (stored < -1900) | (stored > -1500))


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, lambda plane: imagecodecs.jpeg8_encode(plane, lossless=True, bitspersample=16)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda plane: imagecodecs.jpeg2k_encode(plane, codecformat="j2k", reversible=True)),
    ],
)
def test_compressed_frames_keep_their_signs(tmp_path, syntax, encode):
    signed = VOLUME.astype("i2") - 1500
    data = pydicom.dcmread(save(path := tmp_path / "a.dcm", signed))
    data.PixelData = pydicom.encaps.encapsulate([encode(plane) for plane in signed.view("u2")])
    data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path)
    assert_array_equal([image for image, _ in all_frames(path)], signed, strict=True)


@pytest.mark.parametrize("name", ["examples_palette", "SC_rgb_jpeg_dcmtk", "SC_rgb_dcmtk_+eb+cr", "JPGExtended"])
def test_pydicom_s_examples_have_the_values_that_itk_reads(name):
    path = Path(pydicom.__file__).parent / "data" / "test_files" / f"{name}.dcm"
    [expected] = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    assert_allclose(only_frame(path)[0], expected, atol=1)


def test_a_mosaic_is_a_volume(tmp_path):
    example = Path(nibabel.__file__).parent / "nicom" / "tests" / "data" / "siemens_dwi_0.dcm.gz"
    with gzip.open(example) as packed, (path := tmp_path / "a.dcm").open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    data = pydicom.dcmread(path)
    data.PixelData = np.kron(np.arange(49).reshape(7, 7), np.ones((128, 128))).astype("<u2").tobytes()
    data.save_as(path)
    [(image, _)] = (file := open_image(path)).frames()
    assert_array_equal(image, np.broadcast_to(np.arange(48).reshape(48, 1, 1, 1), (48, 128, 128, 1)))
    assert file.calibration.steps("ZYX") == pytest.approx((3, 1.796875, 1.796875), rel=1e-4)
    assert file.calibration.origin[0] == pytest.approx(-115)  # the field of view is 230 mm wide, and centred


def test_tiles_that_cannot_be_put_together_are_refused(tmp_path):
    with pytest.raises(ValueError, match="mosaic that has lost"):
        open_image(save(tmp_path / "a.dcm", PLANE, ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"], **at(0)))
    with pytest.raises(ValueError, match="whole slide"):
        open_image(save(tmp_path / "a.dcm", VOLUME, TotalPixelMatrixRows=52))


@pytest.mark.parametrize("n_frames", [1, 2])
def test_itk_opens_the_labels_of_a_tilted_scan(tmp_path, n_frames):
    for k in range(6):
        save(tmp_path / f"{k}.dcm", VOLUME[k], **at(2 * k, k))
    calibration = open_image(tmp_path).calibration
    assert default_ending(calibration, 3) == "nrrd"
    for name, index, place in [("a.nrrd", (4, 2, 3), (1, 4, 6)), ("a.nii", (4, 0, 3, 0)[: 2 + n_frames], (1, 3, 6))]:
        write_labels(tmp_path / name, [VOLUME] * n_frames, calibration=calibration)
        assert_allclose(SimpleITK.ReadImage(tmp_path / name).TransformIndexToPhysicalPoint(index)[:3], place, rtol=1e-5)
        assert_allclose(to_affine(open_image(tmp_path / name).calibration), to_affine(calibration), atol=1e-6)
