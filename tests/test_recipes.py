"""Run the manual's recipes as they are printed, on simulated files."""

import re
import shlex
import textwrap
from pathlib import Path

import geopandas
import nibabel
import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile

from skregion import datasets
from skregion.cli import main

PAGE = (Path(__file__).parents[1] / "doc" / "recipes.rst").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cook(title):
    """Run a section's command and its Python, and return the latter's variables."""
    block = r"code-block:: \w+\n\n((?:   .*\n|\n)+)"
    command, python = map(textwrap.dedent, re.findall(block, PAGE.split(f"\n{title}\n-")[1])[:2])
    assert main([*shlex.split(command)[2:], "-j", "1"]) == 0
    variables = {}
    exec(textwrap.dedent(re.search(block, PAGE)[1]) + python, variables)
    return variables


def test_a_plate():
    Path("plate").mkdir()
    counts, area = [], 0
    for well in range(3):
        image, _, cells = datasets.stained_cells((160, 160), crowding=0.4, seed=well)
        counts, area = [*counts, len(np.unique(cells)) - 1], area + np.count_nonzero(cells)
        for channel in (1, 2):
            tifffile.imwrite(f"plate/A0{well}_w{channel}.tif", image[..., channel - 1].astype(np.uint16))
    for table in (cook("A plate")["cells"], pd.read_csv("cells.csv")):
        assert table["size"].sum() == pytest.approx(area, rel=0.05)
    assert pd.read_csv("wells.csv")["count"].tolist() == pytest.approx(counts, abs=1)


def test_a_core():
    image, _ = datasets.blobs((32, 64, 64), size=4, step=60, noise=0)
    inside = np.broadcast_to(np.hypot(*np.ogrid[-32:32, -32:32]) < 30, image.shape)
    noisy = np.random.default_rng(0).normal(image * inside, 12)
    for name, data in (("core", noisy.astype(np.float32)), ("inside", inside.astype(np.uint8))):
        tifffile.imwrite(f"{name}.tif", data, imagej=True, metadata={"axes": "ZYX"})
    found = cook("A core's porosity")["porosity"], pd.read_csv("phases.csv")["fraction"][0]
    assert found == pytest.approx([np.mean(image[inside] == image.min())] * 2, abs=0.01)


def test_parcels():
    image, truth = datasets.colour((128, 128))
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    for k, name in enumerate(("green", "red", "infrared")):
        with rasterio.open(f"{name}.tif", "w", "GTiff", 128, 128, 1, dtype="float32", **place) as file:
            file.write(image[..., k], 1)
    for parcels in (cook("Parcels")["parcels"], geopandas.read_file("parcels.gpkg")):
        assert len(parcels) == pytest.approx(truth.max(), abs=1)
        assert parcels.area.min() >= 5000
        assert parcels["area"].sum() == pytest.approx(1280**2)


def test_brain_tissue():
    z, y, x = np.ogrid[-24:24, -24:24, -24:24]
    tissue = np.digitize(np.sqrt(x**2 + y**2 + z**2) + np.sin(x / 2) * np.cos(y / 2), [22, 19, 14]).astype(np.uint8)
    t1 = np.random.default_rng(0).normal(np.take([60, 30, 75, 110], tissue) * (1 + x / 400), 6)
    for name, data in (("t1", t1.astype(np.float32)), ("brain", np.sign(tissue))):
        scan = nibabel.Nifti1Image(data, np.diag([3, 3, 3.5, 1]))
        scan.header.set_xyzt_units("mm")
        scan.to_filename(f"{name}.nii.gz")
    for millilitres in (cook("Brain tissue")["millilitres"], pd.read_csv("tissues.csv")["area"] / 1000):
        assert list(millilitres) == pytest.approx(np.bincount(tissue.ravel())[1:] * 31.5 / 1000, rel=0.03)


def test_a_film():
    images, truth, lineage = datasets.film((96, 96), n_frames=8, crowding=0.15)
    tifffile.imwrite("film.tif", images.astype(np.uint16), imagej=True, metadata={"axes": "TYX"})
    for table in (cook("A film")["nuclei"], pd.read_csv("tracks.csv")):
        assert table["size"].sum() == pytest.approx(np.count_nonzero(truth), rel=0.1)
        assert table["label"].nunique() == pytest.approx(len(lineage["label"]), rel=0.2)
