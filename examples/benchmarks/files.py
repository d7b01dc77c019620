"""What reading and writing each format costs beside segmenting, and a batch of many small files."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import imagecodecs
import mrcfile
import nibabel
import numpy as np
import rasterio
import rasterio.shutil
import SimpleITK
import speed
import tables
import tifffile
import zarr
from astropy.io import fits

import skregion
from skregion import io

PLANE, VOLUME = (4096, 4096), (128, 256, 256)
BATCH, SMALL = 1000, (128, 128)
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}


def _counts(shape):
    """A mosaic in 16 bits, whose noise leaves little to compress."""
    image = speed.mosaic(shape)
    return (10 * (image - image.min())).astype(np.uint16)


def _raster(path, image, driver, **options):
    with rasterio.open("", "w", "MEM", *image.shape[::-1], 1, dtype=image.dtype, **PLACE) as raster:
        raster.write(image, 1)
        rasterio.shutil.copy(raster, path, driver=driver, **options)


def _dicom(path, volume):
    path.mkdir()
    writer = SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for z, plane in enumerate(map(SimpleITK.GetImageFromArray, volume)):
        for tag, value in {"0008|0060": "CT", "0020|000e": "1.2.3", "0020|0032": f"0\\0\\{z}"}.items():
            plane.SetMetaData(tag, value)
        writer.SetFileName(str(path / f"{z}.dcm"))
        writer.Execute(plane)


INPUTS = {
    PLANE: {
        "png": lambda path, image: path.write_bytes(imagecodecs.png_encode(image)),
        "ome.tif": partial(tifffile.imwrite, compression="lzw"),
        "tif": partial(_raster, driver="GTiff", tiled=True, compress="deflate"),
        "jp2": partial(_raster, driver="JP2OpenJPEG", reversible=True, quality=100),
        "img": partial(_raster, driver="ENVI"),
        "nc": partial(_raster, driver="netCDF", format="NC4", compress="deflate"),
        "fits": fits.writeto,
        "zarr": zarr.save_array,
        "ome.zarr": io.write_labels,
    },
    VOLUME: {
        "nii.gz": lambda path, image: nibabel.save(nibabel.Nifti1Image(image.T, np.eye(4)), path),
        "nrrd": lambda path, image: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(image), path, True),
        "mrc": mrcfile.write,
        "dicom": _dicom,
    },
}
OUTPUTS = {PLANE: ("tif", "zarr", "ome.zarr", "gpkg", "geojson", "zip"), VOLUME: ("ome.tif", "nii.gz", "nrrd")}


def _write(path, labels, image):
    place = io.Calibration(crs=PLACE["crs"], transform=PLACE["transform"][:6]) if labels.ndim == 2 else None
    if path.suffix in (".gpkg", ".geojson"):
        io.polygons(labels, place, image).to_file(path)
    elif path.suffix == ".zip":
        io.write_rois(path, labels, overwrite=True)
    else:
        io.write_labels(path, labels, calibration=place, overwrite=True)


def _read(path):
    return list(io.open_image(path).frames())


def _seconds(call):
    call()  # it may import a library
    return tables.seconds(call, repeats=3)


def formats():
    """On one core, with the files in the system's cache and each library imported already."""
    rows = []
    for shape, savers in INPUTS.items():
        image = _counts(shape)
        labels = skregion.segment(image)
        calls = {"segment": partial(skregion.segment, image)}
        with tempfile.TemporaryDirectory() as folder, rasterio.Env(GDAL_NUM_THREADS="1"):
            for ending, save in savers.items():
                save(path := Path(folder, f"image.{ending}"), image)
                calls[f"read {ending}"] = partial(_read, path)
            for ending in OUTPUTS[shape]:
                calls[f"write {ending}"] = partial(_write, Path(folder, f"labels.{ending}"), labels, image)
            times = {name: _seconds(call) for name, call in calls.items()}
        for name, seconds in times.items():
            cost = {
                "milliseconds": tables.rounded(1000 * seconds),
                "of segmenting": f"{seconds / times['segment']:.0%}",
            }
            rows.append({"shape": tables.dimensions(shape), "step": name, **cost})
    tables.write("files", rows)


def batch():
    """The whole command on a folder of small TIFFs, its start included, beside a loop over the arrays."""
    images = [skregion.datasets.mosaic(SMALL, seed=seed)[0].astype(np.float32) for seed in range(BATCH)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        for number, image in enumerate(images):
            tifffile.imwrite(Path(folder, "in", f"{number}.tif"), image)

        def command(words):
            arguments = [sys.executable, "-m", "skregion", "segment", "-o", "out/", "--overwrite", *words.split()]
            subprocess.run(arguments, cwd=folder, check=True, capture_output=True)

        command("in/0.tif --table")  # it may compile
        skregion.segment(images[0])
        calls = {"segment, in a loop": lambda: [skregion.segment(image) for image in images]}
        for words in ("-j 1", "-j 2", "-j 2 --summary all.csv"):
            calls[f"skregion segment {words}"] = partial(command, f"in {words}")
        rows = [{"call": name, "seconds": tables.rounded(tables.seconds(call))} for name, call in calls.items()]
    tables.write("batch", rows)
