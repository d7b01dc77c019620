"""The axes, sets of files and damage that are particular to TIFF."""

import json
import struct
import uuid

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skregion.io import open_image, open_stack
from tests.io.reading import all_frames, only_frame

RNG = np.random.default_rng(0)
STACK = RNG.poisson(2, (6, 40, 50)).astype("u2")


@settings(max_examples=60)
@given(
    st.sampled_from(["YX", "YXS", "SYX", "ZYX", "TZYXS", "TSYX", "ZCYX"]),
    st.sampled_from([{"tile": (16, 32)}, {"rowsperstrip": 7}, {"tile": (16, 16), "byteorder": ">"}]),
    st.sampled_from([None, "zlib", "lzw"]),
    st.data(),
)
def test_any_window_is_that_part_of_the_whole(tmp_path_factory, axes, layout, compression, data):
    shape = [3 if axis == "S" else data.draw(st.integers(1, 40 if axis in "YX" else 3)) for axis in axes]
    pixels = np.random.default_rng(0).integers(0, 999, shape, "u2")
    colour = {"photometric": "rgb", "planarconfig": "contig" if axes[-1] == "S" else "separate"}
    options = {**(colour if "S" in axes else {"photometric": "minisblack"}), **layout}
    path = tmp_path_factory.mktemp("window") / "a.tif"
    tifffile.imwrite(path, pixels, compression=compression, metadata={"axes": axes}, **options)
    starts = [data.draw(st.integers(0, n - 1)) for n in shape]
    window = tuple(slice(at, data.draw(st.integers(at + 1, n))) for at, n in zip(starts, shape, strict=True))
    assert_array_equal(open_image(path)._read(window), pixels[window])


def test_jpeg_tiles_and_tiles_left_out(tmp_path, small_chunks):
    tifffile.imwrite(tmp_path / "a.tif", RNG.integers(0, 255, (40, 50, 3), "u1"), tile=(16, 16), compression="jpeg")
    tiles = iter([STACK[0, :16, :16], None, None, STACK[1, :16, :16]])
    tifffile.imwrite(tmp_path / "b.tif", tiles, shape=(32, 32), dtype="u2", tile=(16, 16))
    for path in tmp_path.iterdir():
        assert_array_equal(only_frame(path)[0], tifffile.imread(path))


@pytest.mark.parametrize(
    "layout", [{"tile": (16, 16)}, {"rowsperstrip": 8}, {"rowsperstrip": 8, "compression": "zlib"}]
)
@pytest.mark.parametrize("length", [80, 2_000_000])
def test_a_header_that_claims_more_than_is_there_is_refused(tmp_path, layout, length):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK[0], metadata=None, **layout)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["ImageLength"].overwrite(length, dtype="I")
    with pytest.raises(ValueError, match=r"its header calls for \d+ (tiles|strips)"):
        open_image(path)


@pytest.mark.parametrize("axis", "HE")
def test_lifetimes_and_wavelengths_are_channels(tmp_path, axis):
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        STACK.reshape(2, 3, 40, 50),
        photometric="minisblack",
        metadata={"axes": f"C{axis}YX"},
    )
    assert_array_equal(only_frame(path)[0], np.moveaxis(STACK, 0, -1))


@pytest.mark.parametrize("axis", "RM")
def test_tiles_are_separate_images(tmp_path, axis, small_chunks):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK, compression="zlib", metadata={"axes": f"{axis}YX"})
    with pytest.raises(ValueError, match="6 separate images"):
        open_image(path)
    assert_array_equal(only_frame(path, series=4)[0], STACK[4])
    assert_array_equal([image for image, _ in all_frames(path, axes="TYX")], STACK)
    with pytest.raises(ValueError, match="no series 6"):
        open_image(path, series=6)


@pytest.mark.parametrize(("axis", "name"), {"A": "angle", "P": "phase", "L": "exposure", "V": "event"}.items())
def test_other_named_axes_are_never_depth(tmp_path, axis, name):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK, metadata={"axes": f"{axis}YX"})
    with pytest.raises(ValueError, match=rf"\({name}, height, width\).*axes=CYX"):
        open_image(path)
    assert open_image(path, axes="CYX").n_channels == open_image(path, channel_axis=0).n_channels == 6


def test_an_unnamed_axis_taken_as_depth_is_noted(tmp_path):
    tifffile.imwrite(tmp_path / "bare.tif", STACK)
    tifffile.imwrite(tmp_path / "named.tif", STACK, metadata={"axes": "ZYX"})
    assert open_image(tmp_path / "bare.tif").notes == ("unnamed axis 0 taken as depth",)
    assert open_image(tmp_path / "named.tif").notes == open_image(tmp_path / "bare.tif", axes="ZYX").notes == ()


def test_appended_images_are_a_volume_only_when_told(tmp_path):
    for plane in STACK:
        tifffile.imwrite(path := tmp_path / "planes.tif", plane, append=True)
    with pytest.raises(ValueError, match=r"6 separate images.*series=0.*axes=ZYX"):
        open_image(path)
    for options in ({"axes": "ZYX"}, {"channel_axis": None}):
        assert_array_equal(only_frame(path, **options)[0], STACK)
    assert_array_equal(only_frame(path, series=2)[0], STACK[2])
    assert_array_equal(only_frame(open_stack([path]))[0], np.moveaxis(STACK, 0, -1))
    for volume in (STACK, STACK[:5, 2:]):
        tifffile.imwrite(path := tmp_path / "volumes.tif", volume, append=True)
    with pytest.raises(ValueError, match="2 separate images"):
        open_image(path)
    assert_array_equal(only_frame(path, series=1)[0], STACK[:5, 2:])


@pytest.mark.parametrize("options", [{}, {"ome": True}, {"metadata": None}, {"compression": "zlib"}])
def test_a_fourth_channel_that_is_only_tagged_as_opacity_masks_nothing(tmp_path, options):
    bands = np.moveaxis(STACK[:4], 0, -1)
    tifffile.imwrite(path := tmp_path / "a.tif", bands, photometric="rgb", **options)
    with pytest.raises(ValueError, match="axes=YXC if it is data, or axes=YXS if it is opacity"):
        open_image(path)
    image, mask = only_frame(path, axes="YXC")
    assert_array_equal(image, bands)
    assert mask is None
    assert open_image(path, channel_axis=-1).n_channels == 4
    assert_array_equal(only_frame(path, axes="YXS")[1], STACK[3] > 0)
    tifffile.imwrite(path, np.dstack([*STACK[:3], (STACK[3] > 0) * np.uint16(65535)]), photometric="rgb", **options)
    assert_array_equal(only_frame(path)[1], STACK[3] > 0)


@pytest.mark.parametrize("axes", ["YXC", "CYX", "ZYX"])
def test_samples_that_the_description_names_are_no_opacity(tmp_path, axes):
    pixels = np.moveaxis(STACK[:4], 0, -1) if axes == "YXC" else STACK[:4]
    layout = "contig" if axes == "YXC" else "separate"
    tifffile.imwrite(
        path := tmp_path / "a.tif", pixels, photometric="rgb", planarconfig=layout, metadata={"axes": axes}
    )
    image, mask = only_frame(path)
    assert_array_equal(image, STACK[:4] if axes == "ZYX" else np.moveaxis(STACK[:4], 0, -1))
    assert mask is None


def ome(body, identity=None):
    own = f' UUID="{identity}"' if identity else ""
    return f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"{own}>{body}</OME>'


def urn(name):
    return uuid.uuid5(uuid.NAMESPACE_OID, name).urn


def ome_image(number, names):
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="{name}">{urn(name)}</UUID></TiffData>'
        for z, name in enumerate(names)
    )
    return (
        f'<Image ID="Image:{number}"><Pixels ID="Pixels:{number}" DimensionOrder="XYZCT" Type="uint16" SizeX="50" '
        f'SizeY="40" SizeZ="{len(names)}" SizeC="1" SizeT="1" PhysicalSizeX="0.5" PhysicalSizeY="0.5" '
        f'PhysicalSizeZ="{2 + number}"><Channel ID="Channel:{number}:0" Name="DAPI"/>{planes}</Pixels></Image>'
    )


@pytest.mark.parametrize("holder", [None, "0.ome.tif", "set.companion.ome"])
def test_any_member_of_an_ome_set_stands_for_its_whole_image(tmp_path, holder, small_chunks):
    names = [f"{k}.ome.tif" for k in range(6)]
    whole = ome_image(0, names[:3]) + ome_image(1, names[3:])
    for name, plane in zip(names, STACK, strict=True):
        body = whole if holder in (None, name) else f'<BinaryOnly MetadataFile="{holder}" UUID="{urn(holder)}"/>'
        tifffile.imwrite(tmp_path / name, plane, description=ome(body, urn(name)), metadata=None, resolution=(72, 72))
    (tmp_path / "set.companion.ome").write_text(ome(whole, urn("set.companion.ome")))
    for k, name in enumerate(names):
        file = open_image(tmp_path / name)
        assert_array_equal(only_frame(file)[0], STACK.reshape(2, 3, 40, 50)[k // 3])
        assert (file.calibration.steps("ZYX"), file.channel_names) == ((2 + k // 3, 0.5, 0.5), ("DAPI",))
    (tmp_path / (holder or names[0])).unlink()
    with pytest.raises(ValueError, match="beside it"):
        open_image(tmp_path / names[1])
    if not holder:  # the other image is whole without the first
        for name in names[1:3]:
            (tmp_path / name).unlink()
        assert open_image(tmp_path / names[4]).calibration.pixel_size["Z"] == 3


def test_an_ome_file_that_was_renamed_keeps_its_axes(tmp_path):
    description = ome(ome_image(0, ["old.ome.tif"]))
    tifffile.imwrite(path := tmp_path / "new.tif", STACK[0], description=description, metadata=None)
    assert_array_equal(only_frame(path)[0], STACK[0])
    assert open_image(path).calibration.steps("YX") == (0.5, 0.5)


def save_recording(path, planes, n_positions):
    """Write planes, keyed by (time, position), as Micro-Manager does: a summary, pages of 13 tags, and an index."""
    summary = {"MicroManagerVersion": "2", "Prefix": "run", "Frames": 3, "Positions": n_positions, "Slices": 1}
    summary = json.dumps(summary | {"Channels": 1, "AxisOrder": ["channel", "z", "position", "time"]}).encode()
    words, resolution = b'ImageJ=1.51\nunit=um\n\0\0{"a": 1}\0\0', struct.pack("<2I", 2000, 1)
    pages, index, start = b"", b"", 40 + len(summary)
    for key, plane in planes.items():
        at = start + len(pages)
        after = at + 162 + plane.nbytes
        tags = {256: 50, 257: 40, 258: 16, 259: 1, 262: 1, 273: at + 162, 278: 40, 279: plane.nbytes, 296: 3}
        tags = {code: (4, 1, value) for code, value in tags.items()} | dict.fromkeys((282, 283), (5, 1, after))
        tags |= {270: (2, 22, after + 8), 51123: (2, 9, after + 30)}
        following = 0 if key == max(planes) else after + 8 + len(words)
        pages += struct.pack("<H", 13) + b"".join(struct.pack("<2H2I", code, *tags[code]) for code in sorted(tags))
        pages += struct.pack("<I", following) + plane.astype("<u2").tobytes() + resolution + words
        index += struct.pack("<5I", 0, 0, *key, at)
    header = struct.pack("<9I", start, 54773648, start + len(pages), 483765892, 0, 99384722, 0, 2355492, len(summary))
    path.write_bytes(b"II*\0" + header + summary + pages + struct.pack("<2I", 3453623, len(planes)) + index)


@pytest.mark.parametrize("one_file", [True, False])
def test_micro_manager_s_positions_are_separate_images(tmp_path, one_file, small_chunks):
    film = STACK.reshape(3, 2, 40, 50)
    for k, positions in enumerate([(0, 1)] if one_file else [(0,), (1,)]):
        planes = {(time, at): film[time, at] for time in range(3) for at in positions}
        save_recording(path := tmp_path / f"run_MMStack_Pos{k}.ome.tif", planes, 2)
    if one_file:
        with pytest.raises(ValueError, match="2 separate images"):
            open_image(path)
    file = open_image(path, series=1 if one_file else None)
    assert_array_equal([image for image, _ in all_frames(file)], film[:, 1])
    assert (file.axes, file.calibration.steps("YX"), file.calibration.unit) == ("TYX", (5, 5), "um")


def test_channel_names(tmp_path):
    pair = {"axes": "CYX"}
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK[:2], metadata=pair | {"Channel": {"Name": ["DAPI", "488"]}})
    tifffile.imwrite(tmp_path / "b.tif", STACK[:2], imagej=True, metadata=pair | {"Labels": ["DAPI", "488"]})
    tifffile.imwrite(tmp_path / "c.ome.tif", STACK[:2], metadata=pair | {"Channel": {"Name": ["same", "same"]}})
    tifffile.imwrite(tmp_path / "d.ome.tif", STACK[:2], metadata=pair | {"Channel": {"Name": ["1", "2"]}})
    assert [open_image(path).channel_names for path in sorted(tmp_path.iterdir())] == [("DAPI", "488")] * 2 + [()] * 2
