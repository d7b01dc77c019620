"""The napari plug-in. It uses skregion's public interface alone, and napari loads it through ``napari.yaml``."""
