"""Which extra installs each optional package."""

import contextlib
from collections.abc import Iterator

#: For each extra, the modules that it makes importable.
EXTRAS = {
    "plot": ("matplotlib",),
    "io": ("imagecodecs", "netCDF4", "netpbmfile", "psutil", "pyproj", "rasterio", "roifile"),
    "polygons": ("geopandas", "pyogrio", "shapely"),
    "medical": ("mrcfile", "nibabel", "nrrd", "pydicom"),
    "microscopy": ("czifile", "liffile", "nd2"),
    "fits": ("astropy",),
    "distributed": ("dask", "distributed", "ngff_zarr", "zarr"),
    "napari": ("napari", "qtpy"),
}


def remedy(error: ImportError) -> str | None:
    """Return one line that names the extra to install, or None if the missing module belongs to none."""
    # skregion's own modules explain a missing package by an error whose cause is the original.
    package = (error.name or getattr(error.__cause__, "name", None) or "").partition(".")[0]
    extra = next((extra for extra, packages in EXTRAS.items() if package in packages), None)
    return extra and f"{package} is not installed; install skregion with its '{extra}' extra"


@contextlib.contextmanager
def naming_extras() -> Iterator[None]:
    """Reword the failure to import an optional package."""
    try:
        yield
    except ImportError as error:
        if line := remedy(error):
            raise ImportError(line, name=error.name) from error
        raise
