"""
From a raster to polygons
=========================

A radar image of fields becomes parcels that a GIS opens. On the command line, the whole job is
``skregion segment fields.tif -o parcels.gpkg --min-size 30``.

First a simulated scene is saved as a GeoTIFF, with pixels of 10 m and a corner that the swath missed.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import rasterio

import skregion

power, _ = skregion.datasets.speckle((240, 320), n_regions=24, ratio=2.5)
power[np.tri(240, 320, -160, dtype=bool)] = 0
place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_300_000), "nodata": 0}

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "fields.tif")
    with rasterio.open(path, "w", width=320, height=240, count=1, dtype="float32", **place) as raster:
        raster.write(power, 1)
    file = skregion.io.open_image(path)
    [(image, mask)] = file.frames()

# %%
# :func:`skregion.io.polygons` gives a GeoDataFrame with the CRS, and the columns of :func:`skregion.measure` in metres.
# ``parcels.to_file("parcels.gpkg")`` would save it.

labels = skregion.segment(image, channel_axis=-1, mask=mask, spacing=file.spacing, min_size=30)
parcels = skregion.io.polygons(labels, file.calibration, image, channel_names=["VV"])
parcels["hectares"] = parcels["area"] / 1e4
print(parcels[["label", "hectares", "mean-VV"]].head().round(2))

# %%
# The outlines follow the pixels. Neighbours share their points, so they can be straightened without opening gaps.

straight = parcels.set_geometry(parcels.simplify_coverage(60))
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), sharex=True, sharey=True, layout="constrained")
west, south, east, north = parcels.total_bounds
left.imshow(np.ma.log10(image[..., 0]), cmap="gray", extent=(west, east, south, north))
parcels.boundary.plot(ax=left, color="gold", linewidth=0.8)
straight.plot("hectares", ax=right, edgecolor="white", legend=True, legend_kwds={"label": "hectares", "shrink": 0.8})
left.set(title=f"{len(parcels)} parcels", xlabel="easting (m)", ylabel="northing (m)")
right.set(title="straightened", xlabel="easting (m)", ylabel="")
left.ticklabel_format(style="plain", useOffset=False)
plt.show()
