"""Write the least that makes an ND2, a CZI or a LIF file. No library does."""

import struct

import numpy as np


def _variant(name, value):
    """An entry of ND2's binary metadata."""
    name = f"{name}\0".encode("utf-16-le")
    if isinstance(value, dict):
        kind, body = 11, b"".join(_variant(*each) for each in value.items())
        body = struct.pack("<IQ", len(value), 14 + len(name) + len(body)) + body + bytes(8 * len(value))
    elif isinstance(value, str):
        kind, body = 8, f"{value}\0".encode("utf-16-le")
    else:
        kind, form = {bool: (1, "<?"), int: (2, "<i"), float: (6, "<d")}[type(value)]
        body = struct.pack(form, value)
    return bytes([kind, len(name) // 2]) + name + body


def save_nd2(path, pixels, names, size=0.25, depth=2.0, stored=None):
    """`pixels` are 16-bit, with the axes T, position, Z, C, Y and X."""
    times, places, slices, channels, height, width = pixels.shape
    planes = np.moveaxis(pixels, 3, -1).reshape(-1, height, width, channels)[:stored]
    points = {"Points": {f"i{k}": {"dPosX": float(k)} for k in range(places)}}
    timing = {"uiCount": times, "dStart": 0.0, "dPeriod": 1.0, "dDuration": 1.0}
    loop = {}
    for kind, parameters in (4, {"uiCount": slices, "dZStep": depth}), (2, points), (1, timing):
        loop = {"eType": kind, "uLoopPars": parameters} | ({"ppNextLevelEx": {"i0": loop}} if loop else {})
    layout = {"uiWidth": width, "uiHeight": height, "uiComp": channels, "uiWidthBytes": 2 * width * channels}
    layout |= {"uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiSequenceCount": len(planes)}
    light = {"pFluorescentProbe": {"m_sName": "dye"}}
    named = {"uiCount": channels, "sPlaneNew": {f"a{k}": {"sDescription": n} | light for k, n in enumerate(names)}}
    picture = {"bCalibrated": bool(size), "dCalibration": size, "sPicturePlanes": named}
    chunks = {
        b"ImageAttributesLV!": _variant("SLxImageAttributes", layout),
        b"ImageMetadataLV!": _variant("SLxExperiment", loop),
        b"ImageMetadataSeqLV|0!": _variant("SLxPictureMetadata", picture),
        **{b"ImageDataSeq|%d!" % k: bytes(8) + plane.tobytes() for k, plane in enumerate(planes)},
    }

    def chunk(name, body, room=4072):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(body)) + name.ljust(room, b"\0") + body

    data, index = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32), b""
    for name, body in chunks.items():
        index += name + struct.pack("<QQ", len(data), len(body))
        data += chunk(name, body)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(data))
    path.write_bytes(data + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index, 32))
    return path


def save_czi(path, tiles, names=(), metres=()):
    """Each of `tiles` is a plane of 16-bit grey or 8-bit BGR, and a dict of where it starts along each axis."""

    def segment(name, body):
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    data, entries = b"", []
    for plane, starts in tiles:
        sizes = {"X": plane.shape[1], "Y": plane.shape[0]} | {axis: 1 for axis in starts if axis not in "XY"}
        entry = struct.pack("<2siqii6xi", b"DV", 1 if plane.ndim == 2 else 3, 544 + len(data), 0, 0, len(sizes))
        entry += b"".join(struct.pack("<4siifi", a.encode(), starts.get(a, 0), n, 0, n) for a, n in sizes.items())
        data += segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, plane.nbytes) + entry.ljust(240) + plane.tobytes())
        entries.append(entry)
    channels = "".join(f'<Channel Id="Channel:{k}" Name="{name}"/>' for k, name in enumerate(names))
    steps = "".join(f'<Distance Id="{axis}"><Value>{step}</Value></Distance>' for axis, step in dict(metres).items())
    xml = (
        f"<ImageDocument><Metadata><Information><Image><Dimensions><Channels>{channels}</Channels></Dimensions></Image>"
        f"</Information><Scaling><Items>{steps}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    header = struct.pack("<ii44xqq", 1, 0, 544 + len(data) + len(metadata), 544 + len(data)).ljust(512, b"\0")
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    path.write_bytes(segment(b"ZISRAWFILE", header) + data + metadata + directory)
    return path


def save_lif(path, images, names, metres):
    """`images` maps the letters of each one's axes to its pixels. S is blue, green and red, and M a mosaic's tiles."""
    elements = blocks = b""
    for number, (axes, pixels) in enumerate(images.items()):
        pixels = np.ascontiguousarray(pixels)
        sizes, strides = (dict(zip(axes, each, strict=True)) for each in (pixels.shape, pixels.strides))
        channel = "S" if "S" in axes else "C"
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{(3 - k) * ("S" in axes)}" Min="0" Max="255" Unit="" '
            f'Resolution="{8 * pixels.itemsize}" NameOfMeasuredQuantity="" LUTName="Gray" IsLUTInverted="0" '
            'BitInc="0" BytesInc='
            f'"{k * strides.get(channel, 0)}"><ChannelProperty><Key>DyeName</Key><Value>Leica/{names[k % len(names)]}'
            "</Value></ChannelProperty></ChannelDescription>"
            for k in range(sizes.get(channel, 1))
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{" XYZT     M".index(axis)}" NumberOfElements="{n}" Origin="0" BitInc="0" '
            f'Length="{metres.get(axis, 1) * (n - 1)}" Unit="{"m" * (axis in metres)}" BytesInc="{strides[axis]}"/>'
            for axis, n in sizes.items()
            if axis != channel
        )
        elements += (
            f'<Element Name="{axes}"><Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>'
            f'{dimensions}</Dimensions></ImageDescription></Image></Data><Memory Size="{pixels.nbytes}" '
            f'MemoryBlockID="Mem{number}"/></Element>'
        ).encode()
        blocks += struct.pack("<IIBQBI", 0x70, 22, 0x2A, pixels.nbytes, 0x2A, 4) + f"Mem{number}".encode("utf-16-le")
        blocks += pixels.tobytes()
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="a"><Children>{elements.decode()}</Children></Element>'
    xml += "</LMSDataContainerHeader>"
    path.write_bytes(struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks)
    return path
