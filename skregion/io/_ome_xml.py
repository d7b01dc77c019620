"""What the OME-XML of a TIFF says: which files make up the image, its pixel size, and its channels' names."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ._calibration import Calibration, from_lengths
from ._image import RefusedError

#: OME's name for a length that has no unit.
NO_UNIT = "reference frame"


def _parse(xml: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(xml)
    except ElementTree.ParseError:  # tifffile too then takes the pages as they come, with their axes unnamed
        return ElementTree.Element("OME")


def resolve(path: Path, xml: str | None, micro_manager: bool) -> tuple[Path, dict[str, Any], Path | None]:
    """Return the file to open for the whole image, tifffile's options for it, and the file that describes a set."""
    if not xml or micro_manager:  # whose own index finds its planes, even in a file that was renamed
        return path, {}, None
    root, source, flags, holder = _parse(xml), path, {}, None
    if (pointer := root.find("{*}BinaryOnly")) is not None:  # only one file of the set has the description
        holder = path.parent / pointer.get("MetadataFile", "")
        if not holder.is_file():
            raise RefusedError(f"it is one of a set of OME-TIFF files, and needs {holder.name} beside it")
        if holder.suffix.lower() in (".ome", ".xml"):
            flags["omexml"] = holder.read_text(encoding="utf-8")
        else:
            source = holder
        return source, flags, holder
    references = root.findall(".//{*}TiffData/{*}UUID")
    names = {reference.get("FileName", path.name) for reference in references}
    if len(names) > 1:
        return path, flags, path
    if names - {path.name}:  # a file on its own that was renamed
        root.set("UUID", references[0].text or "")
        flags["omexml"] = ElementTree.tostring(root, encoding="unicode")
    return path, flags, None


def describe(xml: str, index: int, name: str) -> tuple[Calibration, tuple[str, ...]]:
    """Return the pixel size and the channels' names of the one image with planes in the file `name`, or of `index`."""
    images = _parse(xml).findall("{*}Image/{*}Pixels")
    # tifffile does not count the images of a set whose files are absent.
    own = [k for k, image in enumerate(images) if any(u.get("FileName") == name for u in image.iterfind(".//{*}UUID"))]
    index = own[0] if len(own) == 1 else index
    if index >= len(images):
        return Calibration(), ()
    pixels = images[index].attrib
    units = {axis: pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "ZYX" if f"PhysicalSize{axis}" in pixels}
    lengths = {
        axis: (float(pixels[f"PhysicalSize{axis}"]), "" if unit in (NO_UNIT, "pixel") else unit)
        for axis, unit in units.items()
    }
    return from_lengths(lengths), tuple(channel.get("Name", "") for channel in images[index].findall("{*}Channel"))
