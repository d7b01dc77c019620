"""Segmenters from other packages, each used if it is installed.

``pip install pottslab dpm-srm opencv-contrib-python-headless`` adds all three.
"""

import functools
from importlib.util import find_spec

import numpy as np
import skimage
from scipy import ndimage

from skregion.evaluation import Tuned


def as_bytes(image, sigma=0):
    """Smooth a grey image or volume, and stretch it over 8 bits."""
    smooth = ndimage.gaussian_filter(image.astype(float), sigma)
    return np.ascontiguousarray(skimage.exposure.rescale_intensity(smooth, out_range=np.uint8))


def without_specks(labels, min_size):
    """Give each region of fewer than `min_size` pixels to the nearest larger ones."""
    small = np.bincount(labels.ravel())[labels] < min_size
    if small.all():
        return labels
    return labels[tuple(ndimage.distance_transform_edt(small, return_distances=False, return_indices=True))]


def potts_fit(image, gamma=2.0):
    """The piecewise constant fit, with the price `gamma` of a border in variances of the noise."""
    import pottslab

    image = image / (np.abs(np.diff(image, axis=0)).mean() * np.sqrt(np.pi) / 2)
    return pottslab.min_l2_potts_2d(image, gamma, mu_init=min(gamma / 100, 0.02), quantize=False).reshape(image.shape)


@functools.lru_cache(maxsize=1)
def _cached_potts_fit(buffer, shape, gamma):
    return np.atleast_3d(potts_fit(np.frombuffer(buffer).reshape(shape), gamma))


def potts(image, gamma, tolerance, min_size):
    """Join neighbours whose fitted values are within `tolerance`: the solver leaves its plateaus uneven."""
    fit = _cached_potts_fit(image.astype(float).tobytes(), image.shape, gamma)
    links = np.zeros(2 * np.array(fit.shape[:2]) - 1, bool)
    links[::2, ::2] = True
    links[1::2, ::2], links[::2, 1::2] = (np.linalg.norm(np.diff(fit, axis=k), axis=2) < tolerance for k in (0, 1))
    return without_specks(ndimage.label(links)[0][::2, ::2], min_size)


def srm_means(data, q=25):
    """Statistical Region Merging of 8-bit data, which paints each region with its mean."""
    import dpm_srm

    merger = (dpm_srm.SRM2D_u8 if data.ndim == 2 else dpm_srm.SRM3D_u8)(data, Q=q)
    merger.segment()
    return merger.get_result()


def srm(image, sigma, q, min_size):
    means = srm_means(as_bytes(image, sigma), q).astype(int)
    return without_specks(skimage.measure.label(means, background=-1, connectivity=1), min_size)


def opencv_graph(data, **settings):
    """OpenCV's implementation of Felzenszwalb and Huttenlocher's method."""
    import cv2

    cv2.setNumThreads(1)
    return cv2.ximgproc.segmentation.createGraphSegmentation(**settings).processImage(data)


def opencv(image, **settings):
    return opencv_graph(as_bytes(image), **settings)


_TUNED = {
    ("Potts", "pottslab"): Tuned(
        potts, {"gamma": [0.5, 1, 1.7, 3, 6, 15, 50], "tolerance": [0.01, 0.1, 0.4], "min_size": [0, 20]}, ndims=(2,)
    ),
    ("SRM", "dpm_srm"): Tuned(srm, {"sigma": [0, 1, 2.5], "q": [1, 4, 16, 64], "min_size": [0, 20]}, ndims=(2, 3)),
    ("OpenCV", "cv2"): Tuned(
        opencv, {"sigma": [0.1, 0.8, 1.5, 3], "k": [30, 100, 300, 1000], "min_size": [10, 60, 250]}, ndims=(2,)
    ),
}
#: The installed peers, for `skregion.evaluation.compare`.
INSTALLED = {name: tuned for (name, module), tuned in _TUNED.items() if find_spec(module)}
