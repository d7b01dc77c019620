"""Classes: one mixture of distributions, with a field of light, pixels that mix two classes, and a spatial prior."""
