"""What makes a real region uneven without dividing it: texture, relief, glow and lighting."""

import numpy as np
import scipy

from ._fields import Rng, between, blur, chance, field, outlines, rotation
from ._layouts import Layout, Palette


def weathered(rng: Rng, layout: Layout, palette: Palette) -> np.ndarray:
    """Paint a layout as nature would. The result has channels last."""
    flat = layout.colours[layout.parts]
    image, edges = flat.copy(), outlines(layout.parts)
    if edges.any() and chance(rng, 0.3):  # each part is a dome, which fades toward its surroundings
        depth = scipy.ndimage.distance_transform_edt(~edges) / (min(layout.width, 25) * rng.uniform(0.15, 0.6))
        fading = rng.uniform(0, 0.6) * np.exp(-depth) * (layout.materials[layout.parts] > 0)
        image -= fading[..., None] * (flat - layout.colours[0])
    if chance(rng, 0.12):  # a seam along every border
        image += blur(edges[..., None] * layout.contrasts[layout.parts, None], 0.6) * palette(1) * rng.uniform(0, 0.6)
    effect = rng.random()
    if effect < 0.2:  # bright and dark fringes, from phase contrast, sharpening or an electron beam
        image += between(rng, 0.2, 1.5) * (flat - blur(flat, between(rng, 1.5, 8)))
    elif effect < 0.4:  # light that is out of focus
        image += between(rng, 0.1, 0.8) * blur(flat, between(rng, 2, 10))
    elif effect < 0.48:  # relief under light from one side
        image += between(rng, 0.3, 2) * np.gradient(blur(flat, 1.5), axis=int(rng.integers(edges.ndim)))
    return image + textures(rng, layout, palette, between(rng, 0.02, 0.4 if layout.width > 12 else 0.25))


def textures(rng: Rng, layout: Layout, palette: Palette, strength: float, fine: bool = False) -> np.ndarray:
    """Give each material a texture of about this deviation: mottled, streaky, woven or grainy; if `fine`, all small."""
    shape, materials = layout.parts.shape, layout.materials[layout.parts] % 6
    image = np.zeros((*shape, layout.colours.shape[1]))
    for material in np.unique(materials):
        inside, amount = materials == material, strength * between(rng, 0.7 if fine else 0.3, 1.5)
        for _ in range(min(image.shape[-1], 2)):
            scale = between(rng, 0.6, 2.5 if fine else 4 if chance(rng, 0.4) else 25)
            woven = scale < 2.5 and chance(rng, 0.3)
            grain = field(rng, shape, scale, rough=chance(rng, 0.65), streaky=chance(rng, 0.3), woven=woven)
            if scale > 1.2 and chance(rng, 0.3):  # embossed, and lit from one side
                grain = np.gradient(np.tanh(grain * between(rng, 1, 6)), axis=int(rng.integers(len(shape))))
                grain /= grain.std() + 1e-9
            grain = grain[inside]
            if chance(rng, 0.25):  # with specks that stand out
                grain = np.sinh(grain * rng.uniform(0.4, 1.1) + rng.normal())
                grain = (grain - grain.mean()) / (grain.std() + 1e-9)
            hue = palette(1)
            image[inside] += amount * grain[:, None] * hue / np.linalg.norm(hue)
            amount *= rng.uniform(0.2, 0.7)
    return image * layout.contrasts[layout.parts, None]


def waves(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    """Ripples of light with a height of 1 and a length of 50 pixels or more: a product of sines. Channels are last."""
    points = np.moveaxis(np.indices(shape), 0, -1) @ rotation(rng, len(shape))
    phases = points / (between(rng, 10, 40) * rng.uniform(0.8, 1.25, len(shape))) + rng.uniform(0, 7, len(shape))
    return np.sin(phases).prod(-1, keepdims=True)


def defocused(rng: Rng, image: np.ndarray, sigma: float) -> np.ndarray:
    """Blur the whole image by this many pixels, or only the part that lies off the plane of focus."""
    shape = image.shape[:-1]
    share = scipy.special.expit(3 * field(rng, shape, max(shape) / 6))[..., None] if chance(rng, 0.6) else 1.0
    return image + share * (blur(image, sigma) - image)


def lit(rng: Rng, image: np.ndarray, palette: Palette, strength: float) -> np.ndarray:
    """Add a lamp, a ramp or waves of about this height, or multiply the image by them."""
    shape = image.shape[:-1]
    if chance(rng, 0.5):
        light = field(rng, shape, max(shape) * between(rng, 0.04, 0.35)) / 4
    else:
        points = np.moveaxis(np.indices(shape), 0, -1) / max(shape) - rng.uniform(-0.3, 1.3, len(shape))
        power = between(rng, 1, 20)
        light = (1 + (points**2).sum(-1) * between(rng, 0.3, 6) / power) ** -power
        light = (light - light.mean()) / np.ptp(light)
    hue = palette(1)
    gain = np.exp(light * rng.uniform(-1.6, 1.6))[..., None] if chance(rng, 0.4) else 1.0
    return image * gain + strength * light[..., None] * hue / np.linalg.norm(hue)
