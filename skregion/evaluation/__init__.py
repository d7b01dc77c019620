"""Score a segmentation against the truth, and compare segmenters on images of your own."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
