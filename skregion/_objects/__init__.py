"""Objects: a network turns the image into three maps at each of several scales, and the maps become objects."""
