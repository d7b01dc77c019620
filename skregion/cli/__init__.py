"""The ``skregion`` command."""

from __future__ import annotations

import importlib
import logging
import warnings
from collections.abc import Sequence

from ._arguments import parser
from ._messages import complain
from ._stopping import Stopped, signals_as_exceptions

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the ``skregion`` command.

    Parameters
    ----------
    arguments : list of str, optional
        The words after ``skregion``. By default, those of this process.

    Returns
    -------
    int
        The exit status: 0 for success, 1 if anything failed, 130 after Ctrl-C, 143 after SIGTERM. Wrong usage
        exits with 2.

    Examples
    --------
    >>> main(["segment", "missing.png", "-o", "labels.tif"])
    1
    """
    options = parser().parse_args(arguments)
    try:
        from PIL import Image

        # The command checks sizes against the memory at hand, and reports a damaged file in one line of its own.
        Image.MAX_IMAGE_PIXELS = None
        for reader in ("tifffile", "imagecodecs", "nibabel.global", "rasterio"):
            logging.getLogger(reader).setLevel(logging.CRITICAL)
        with warnings.catch_warnings(), signals_as_exceptions():
            warnings.filterwarnings("ignore", module=r"(PIL|astropy|ngff_zarr|nibabel|pydicom|pyogrio|zarr)\b")
            # Imported late, so that --help answers at once.
            return importlib.import_module(f"._{options.command}", __name__).run(options)
    except KeyboardInterrupt:
        return 130
    except Stopped as stopped:
        return stopped.status
    except Exception as error:
        if options.traceback:
            raise
        complain(error)
        return 1
