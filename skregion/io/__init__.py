"""Read image files by what they say of themselves, and write labels that line up with them."""

from ._calibration import Calibration
from ._image import ImageFile
from ._read import open_image
from ._write import write_labels, write_table

__all__ = ["Calibration", "ImageFile", "open_image", "write_labels", "write_table"]
