"""The judge: is a border an edge, rather than shading, mottling or the ramp of a blur?

It is a small neural network that sees one border and its two regions, and nothing of the image as a whole. Its weights
are fitted to simulated scenes alone, by training/judge.py.
"""
