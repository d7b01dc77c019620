"""Read DICOM with pydicom. Slices, enhanced files and mosaics all become planes, which are stacked by position."""

import functools
import itertools
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import pydicom
from pydicom import pixels, uid

from ._calibration import Calibration, from_lengths, from_vectors
from ._formats import is_dicom
from ._image import ImageFile, RefusedError, Samples, as_palette, choose, naming_damage

with warnings.catch_warnings(action="ignore"):  # it calls itself experimental, but for Siemens's mosaics
    from nibabel.nicom.dicomwrappers import wrapper_from_data

# Slices are evenly spaced if none lies further from an even grid than this share of a step. Headers round positions.
_EVEN = 0.05
# Slices that are nearer than this, in millimetres, lie at one position.
_SAME_PLACE = 1e-3
# Where a pixel's height and width are stated, in millimetres. The first is in the patient, the others on a detector.
_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "ImagePlanePixelSpacing", "NominalScannedPixelSpacing")
# What orders the planes that share a position.
_REPEATS = ("TemporalPositionIndex", "TemporalPositionIdentifier", "EchoTime", "DimensionIndexValues", "InstanceNumber")


class _Plane(NamedTuple):
    path: Path
    number: int  # among the planes of its file
    layers: list[Any]  # the frame's own attributes, those that all frames share, and last the file's
    position: Any = None
    across: int = 1  # how many tiles lie side by side, in a mosaic

    def get(self, keyword: str, default: Any = None) -> Any:
        return next((value for layer in self.layers if (value := layer.get(keyword)) not in (None, "")), default)

    def axes(self) -> Any:
        """Columns with the directions of X, Y and the normal, which are 0 if unknown."""
        x, y = np.array(self.get("ImageOrientationPatient", [0] * 6), float).reshape(2, 3)
        return np.column_stack([x, y, np.cross(x, y)])

    def sizes(self) -> dict[str, float]:
        """The steps along Y and X in millimetres. Ultrasound states them for each region that shows tissue."""
        stated = [self.get(keyword, ()) for keyword in _SPACINGS]
        regions = self.get("SequenceOfUltrasoundRegions", ())
        in_cm = [r for r in regions if r.get("PhysicalUnitsXDirection") == r.get("PhysicalUnitsYDirection") == 3]
        scales = {(10 * abs(r.PhysicalDeltaY), 10 * abs(r.PhysicalDeltaX)) for r in in_cm}
        usable = (np.resize(each, 2) for each in (*stated, *list(scales) * (len(scales) == 1)) if each)
        return next(({"Y": float(y), "X": float(x)} for y, x in usable if min(y, x) > 0), {})

    def rescaling(self) -> tuple[float, float]:
        """A slope and an intercept. A map of some quantity may leave the usual pair idle, and state another."""
        usual = float(self.get("DoseGridScaling", self.get("RescaleSlope", 1))), float(self.get("RescaleIntercept", 0))
        other = self.get("RealWorldValueSlope", 1), self.get("RealWorldValueIntercept", 0)
        return other if usual == (1, 0) else usual

    def limits(self, keyword: str) -> Any:
        """The least and the greatest integer of the depth that `keyword` states."""
        count = 2 ** self.get(keyword, self.get("BitsAllocated"))
        return np.array([0, count - 1], float) - count // 2 * self.get("PixelRepresentation", 0)

    def values(self, stored: Any) -> Any:
        data, (slope, intercept) = self.layers[-1], self.rescaling()
        if data.get("ModalityLUTSequence"):
            stored, slope, intercept = pixels.apply_modality_lut(stored.astype(int), data), 1, 0
        if data.get("PhotometricInterpretation") == "MONOCHROME1" and "PixelData" in data:
            tables = data.get("ModalityLUTSequence")
            stored = (2.0 ** tables[0].LUTDescriptor[2] - 1 if tables else self.limits("BitsStored").sum()) - stored
        return stored if (slope, intercept) == (1, 0) else stored * np.float64(slope) + intercept

    def padding(self) -> list[Any]:
        """The stored value, or the two ends of a range, that marks what lies outside the field of view."""
        names = itertools.product(("", "Float", "DoubleFloat"), ["PixelPadding"], ("Value", "RangeLimit"))
        return [value for name in names if (value := self.get("".join(name))) is not None]


def _planes(path: Path) -> Iterator[_Plane]:
    """Nothing for what is no image and never was, such as the contours or the report that lie beside a scan."""
    data = pydicom.dcmread(str(path), defer_size=2**16, force=True)
    if not any(f"{kind}PixelData" in data for kind in ("", "Float", "DoubleFloat")):
        kind = data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID")
        if not (len(data) and kind) or "Image" in kind.name:
            raise EOFError("it has no pixels")
        return
    if not data.file_meta.get("TransferSyntaxUID"):  # a file from before the preamble was required
        explicit = uid.ExplicitVRLittleEndian if data.original_encoding[1] else uid.ExplicitVRBigEndian
        data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if data.original_encoding[0] else explicit
    count = int(data.get("NumberOfFrames") or 1)
    if count > 1 and "TotalPixelMatrixRows" in data:
        raise RefusedError("it is a whole slide in DICOM's tiles; convert it to OME-TIFF or OME-Zarr")
    if "MOSAIC" in (data.get("ImageType") or ()):
        mosaic: Any = wrapper_from_data(data)
        if not mosaic.is_mosaic:
            raise RefusedError("it is a mosaic that has lost Siemens's header, which counts its slices")
        for k in range(mosaic.n_mosaic):
            yield _Plane(path, k, [data], (mosaic.affine @ [0, 0, k, 1])[:3], mosaic.mosaic_size)
        return
    shared, own = (data.get(f"{kind}FunctionalGroupsSequence") or [] for kind in ("Shared", "PerFrame"))
    inner = [data[name] for name in ("DetectorInformationSequence", "RealWorldValueMappingSequence") if name in data]
    for k in range(count):
        macros = itertools.chain(*own[k : k + 1], *shared, inner)
        plane = _Plane(path, k, [*(m.value[0] for m in macros if m.VR == "SQ" and m.value and not m.is_private), data])
        # Older kinds of volume state where their first frame lies, and how far the others are from it.
        slices = np.ravel(plane.get("SliceVector", range(count))) * plane.get("SpacingBetweenSlices", 0) * (not own)
        offsets, position = np.ravel(plane.get("GridFrameOffsetVector", slices)), plane.get("ImagePositionPatient")
        if position and plane.axes().any() and (own or count == 1 or offsets.any()):
            plane = plane._replace(position=np.array(position, float) + (offsets[k] - offsets[0]) * plane.axes()[:, 2])
        yield plane


def read(path: Path, series: int | None) -> ImageFile:
    """Describe one stack of like planes, counted in the order of their series' numbers, and the longest first."""
    found: dict[Any, list[_Plane]] = {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of names and dates against the standard
        for part in sorted(filter(is_dicom, path.iterdir())) if path.is_dir() else [path]:
            with naming_damage(part.name):
                for plane in _planes(part):
                    kind = [plane.get(name) for name in ("SeriesInstanceUID", "Rows", "Columns", "SamplesPerPixel")]
                    kind += [plane.position is None and part]  # files without positions cannot be stacked
                    grid = (*plane.axes().ravel(), *np.log([*plane.sizes().values(), 1, 1][:2]))
                    alike = (key for key in found if key[0] == tuple(kind) and np.allclose(key[1], grid, atol=1e-3))
                    found.setdefault(next(alike, (tuple(kind), grid)), []).append(plane)
        if not found:
            raise RefusedError("it is DICOM, but holds no image")
        stacks = sorted(found.values(), key=lambda each: (int(each[0].get("SeriesNumber", 0)), -len(each)))
        listed = ", ".join(f"{each[0].get('SeriesDescription', 'unnamed')}: {len(each)} planes" for each in stacks)
        return _describe(path, stacks[choose(len(stacks), series, f"DICOM series ({listed})")])


def _describe(path: Path, planes: list[_Plane]) -> ImageFile:
    first, data = planes[0], planes[0].layers[-1]
    order, calibration, notes = _unplaced(planes) if first.position is None else _placed(planes)
    axes = "Z" if len(order) == 1 else "T" if order.shape[1] == 1 else "TZ"
    order, samples = order if axes == "TZ" else order.ravel(), first.get("SamplesPerPixel", 1)
    shape = (*order.shape, data.Rows // first.across, data.Columns // first.across, *[samples] * (samples > 1))
    dtype: np.dtype[Any] = np.dtype(float)
    palette = None
    if "PixelData" in data and all(plane.rescaling() == (1, 0) for plane in planes):
        kinds = {f"{'ui'[p.get('PixelRepresentation', 0)]}{-(-p.get('BitsAllocated') // 8)}" for p in planes}
        dtype = np.dtype("u2") if data.get("ModalityLUTSequence") else np.result_type(*kinds)
    elif "PixelData" in data and not np.mod([plane.rescaling() for plane in planes], 1).any():
        largest = max(abs(plane.values(plane.limits("BitsAllocated"))).max() for plane in planes)
        dtype = np.min_scalar_type(-1 - int(largest))
    if data.get("PhotometricInterpretation") == "PALETTE COLOR":
        colours = pixels.apply_color_lut(np.arange(2**data.BitsAllocated), data)[:, :3]
        swapped = "RedPaletteColorLookupTableData" in data and not data.original_encoding[1]  # pydicom overlooks that
        palette = as_palette(colours.byteswap() if swapped else colours)
    decode = functools.partial(_read, order, [(plane.path, plane.number) for plane in planes], dtype)
    piece, read = math.prod(shape[2:]) * sum(p.path == first.path for p in planes), functools.partial(decode, False)
    file = ImageFile(path, f"{axes}YXS"[: len(shape)], shape, dtype, piece, read, calibration, Samples(palette=palette))
    valid = functools.partial(decode, True) if any(plane.padding() for plane in planes) else None
    companions = tuple(dict.fromkeys(plane.path for plane in planes))
    return replace(file, notes=notes, companions=companions, _read_valid=valid, _in_strips=True)


def _unplaced(planes: list[_Plane]) -> tuple[Any, Calibration, tuple[str, ...]]:
    """Frames without positions are slices if the file says so, and otherwise pictures that follow each other."""
    first, order = planes[0], np.arange(len(planes))
    timed = first.get("FrameTime") or first.get("FrameTimeVector")
    gap = 0 if timed else abs(float(first.get("SpacingBetweenSlices", 0)))
    sizes = from_lengths({axis: (step, "mm") for axis, step in (first.sizes() | {"Z": gap}).items()})
    if gap or first.get("SliceVector") or first.get("SliceLocationVector"):
        return order.reshape(-1, first.get("NumberOfSlices", len(planes)) if len(planes) > 1 else 1), sizes, ()
    return order[:, None], sizes, ("frames without positions taken one by one",) * (len(planes) > 1 and not timed)


def _placed(planes: list[_Plane]) -> tuple[Any, Calibration, tuple[str, ...]]:
    """Return the planes' numbers by time and depth, the calibration, and notes."""
    first, axes = planes[0], planes[0].axes()
    positions = np.array([plane.position for plane in planes])
    rising = np.argsort(depths := positions @ axes[:, 2], kind="stable")
    levels = np.split(rising, 1 + np.flatnonzero(np.diff(depths[rising]) > _SAME_PLACE))
    if len(set(map(len, levels))) > 1 or any(np.ptp(positions[level], axis=0).max() > _EVEN for level in levels):
        raise RefusedError("some DICOM slices share a position and others do not; sort them into folders")
    ranks = [([np.ravel(p.get(name, 0)).tolist() for name in _REPEATS], p.number) for p in planes]
    order = np.transpose([sorted(level, key=lambda k: ranks[k]) for level in levels])
    origins, sizes = positions[order[0]], first.sizes()
    if len(levels) > 1:  # under a tilted gantry, the step is not square to the slices
        even, step = np.linspace(origins[0], origins[-1], len(levels), retstep=True)
        if np.linalg.norm(origins - even, axis=1).max() > _EVEN * np.linalg.norm(step):
            gaps = np.linalg.norm(np.diff(origins, axis=0), axis=1)
            raise RefusedError(f"slices are unevenly spaced, {min(gaps):.3g} to {max(gaps):.3g} mm; is one missing?")
    else:
        step = axes[:, 2] * abs(float(first.get("SpacingBetweenSlices") or first.get("SliceThickness", 0)))
    vectors = np.column_stack([axes[:, :2] * [sizes.get(a, 0) for a in "XY"], step if step.any() else axes[:, 2]])
    calibration = from_vectors(vectors, origins[0], "mm", "XYZ" if step.any() else "XY")
    return order, calibration, ("slices that share a position taken as frames",) * (len(order) > 1)


def _read(order: Any, sources: list[tuple[Path, int]], dtype: Any, valid: bool, index: Any) -> Any:
    """Read the values, or where they are `valid`, of the planes that `index` touches."""
    chosen, window = (order, ...) if index is ... else (order[index[: order.ndim]], index[order.ndim :])
    opened = functools.lru_cache(1)(lambda path: list(_planes(path)))
    parts = {}
    for k in sorted(chosen.flat):
        with naming_damage(sources[k][0].name):
            plane = opened(sources[k][0])[sources[k][1]]
            data, n = plane.layers[-1], plane.across
            plugin = "skregion" if data.file_meta.TransferSyntaxUID in _CODECS else ""
            stored = pixels.pixel_array(data, index=plane.number if n == 1 else 0, decoding_plugin=plugin)
        row, column = divmod(plane.number, n) if n > 1 else (0, 0)
        stored = np.split(np.split(stored, n)[row], n, axis=1)[column][window]
        if valid:  # the cast mends a signed value that was written as unsigned
            ends = np.array(plane.padding()).astype(stored.dtype)
            parts[k] = ~((ends.min() <= stored) & (stored <= ends.max())) if len(ends) else np.ones_like(stored, bool)
        else:
            parts[k] = plane.values(stored).astype(dtype)
    return np.reshape([parts[k] for k in chosen.flat], (*chosen.shape, *stored.shape))


# pydicom hands compressed frames to plug-ins, and the rest of this module is one. Its own need a package each.
_CODECS = dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8") | dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls")
_CODECS |= dict.fromkeys({*uid.JPEG2000TransferSyntaxes} - {uid.JPEG2000MC, uid.JPEG2000MCLossless}, "jpeg2k")
is_available = _CODECS.__contains__


def decode_frame(frame: bytes, runner: Any) -> bytes:
    """Decode JPEG, JPEG-LS or JPEG 2000. pydicom itself converts a JPEG's colours, and corrects signs."""
    codec = _CODECS[runner.transfer_syntax]
    options = {"colorspace": "RGB", "outcolorspace": "RGB"} if (codec, runner.samples_per_pixel) == ("jpeg8", 3) else {}
    runner.set_option("planar_configuration", 0)
    return getattr(imagecodecs, f"{codec}_decode")(frame, **options).astype(runner.pixel_dtype).tobytes()


for _syntax in _CODECS:
    pixels.get_decoder(_syntax).add_plugin("skregion", (__name__, "decode_frame"))
