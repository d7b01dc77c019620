"""Read a file in every way that it can be read."""

import pickle

from numpy.testing import assert_array_equal

from skregion.io import ImageFile, open_image


def all_frames(source, **options):
    """Read whole and lazily, and check that the two agree with each other and with the header."""
    file = source if isinstance(source, ImageFile) else open_image(source, **options)
    frames, lazy_frames = list(file.frames()), pickle.loads(pickle.dumps(list(file.frames(lazy=True))))
    assert len(frames) == file.n_frames
    for (image, mask), (lazy_image, lazy_mask) in zip(frames, lazy_frames, strict=True):
        assert image.shape == lazy_image.shape == (*file.shape, file.n_channels)
        assert image.dtype == lazy_image.dtype
        assert_array_equal(lazy_image.compute(scheduler="sync"), image)
        assert_array_equal(lazy_mask, mask)
    return [(image[..., 0] if file.n_channels == 1 else image, mask) for image, mask in frames]


def only_frame(source, **options):
    [frame] = all_frames(source, **options)
    return frame
