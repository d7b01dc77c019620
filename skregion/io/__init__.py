"""Read image files by what they say of themselves, and write labels and polygons that line up with them."""

from ._burn import burn_polygons
from ._calibration import Calibration
from ._image import ImageFile
from ._polygons import polygons, write_rois
from ._read import open_image, open_stack
from ._table import write_table
from ._write import write_labels

__all__ = [
    "Calibration",
    "ImageFile",
    "burn_polygons",
    "open_image",
    "open_stack",
    "polygons",
    "write_labels",
    "write_rois",
    "write_table",
]
