"""The fits, run for a few steps. They need the `train` extra."""

import json

import numpy as np
import pytest

from skregion._objects.inputs import components, input_names, network_inputs
from skregion._objects.network import Network
from skregion._objects.odds import FEATURES, Perceptron

torch = pytest.importorskip("torch")

from training import classes, decoder, objects, targets, unet  # noqa: E402


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("shape", [(96,), (64, 32), (16, 32, 16)])
def test_the_numpy_network_is_pytorchs(shape, channels):
    torch.manual_seed(0)
    ndim, theirs = len(shape), unet.UNet(len(shape))
    ours = Network({"inputs": input_names(ndim, theirs.components), **theirs.arrays()})
    inputs = network_inputs(*components(np.random.default_rng(0).normal(size=(channels, *shape)), theirs.components))
    widths = [theirs.down[0].in_channels, *(layer.in_channels for layer in theirs.gradients)]
    full = [np.pad(x, [(0, width - len(x))] + [(0, 0)] * ndim) for x, width in zip(inputs, widths, strict=True)]
    with torch.no_grad():
        expected = theirs([torch.from_numpy(x[None]) for x in full])[0].numpy()
    assert expected.std() > 1e-3
    np.testing.assert_allclose(ours(inputs), expected, atol=1e-5)


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_a_fit_resumes_and_ends_as_it_would_have(ndim, tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "CHECKPOINT", 2)
    monkeypatch.setattr(objects, "POOL", {ndim: 2})
    straight, resumed, whole = tmp_path / "straight", tmp_path / "resumed", objects.batch

    def fit(folder):
        objects.main(["--axes", str(ndim), "--steps", "3", "--checkpoints", str(folder), "--out", str(folder)])
        with np.load(folder / f"weights{ndim}.npz") as arrays:
            return Network(arrays).weights

    def interrupted(network, step):
        if step == 2:
            raise KeyboardInterrupt
        return whole(network, step)

    expected = fit(straight)
    monkeypatch.setattr(objects, "batch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(resumed)
    steps = []
    monkeypatch.setattr(objects, "batch", lambda network, step: steps.append(step) or whole(network, step))
    for name, weights in fit(resumed).items():
        np.testing.assert_allclose(weights, expected[name], atol=1e-3)
    assert steps == [2]


def test_the_core_across_a_strip_is_a_squared_parabola():
    labels = np.zeros((30, 40), int)
    labels[5:25] = 1
    across = (np.arange(5, 25) - 14.5) / 10
    np.testing.assert_allclose(targets.true_maps(labels)[1, 5:25, 20], (1 - across**2) ** 2, atol=0.03)


def test_the_decoder_learns_that_a_valley_parts_two_basins(tmp_path):
    decoder.main(["--share", "0.01", "--out", str(tmp_path)])
    with np.load(tmp_path / "decoder.npz") as arrays:
        together = Perceptron(arrays, "border")
    ridge = dict(zip(FEATURES["border"], [0.9, 0.9, 0.95, 0.6, 0.1, 0.0, 2, 2, 2.5, 0.3], strict=True))
    valley = ridge | {"saddle": 0.02, "core on the border": 0.01, "outline on the border": 0.9, "least outline": 0.8}
    odds = together(np.array([list(ridge.values()), list(valley.values())]).T)
    assert odds[0] > 0 > odds[1]


def test_the_constants_of_classes_are_all_written(tmp_path):
    classes.main(["--share", "0.05", "--out", str(tmp_path)])
    written = json.loads((tmp_path / "constants.json").read_text())
    assert list(written) == list(classes.START._fields)
    assert min(written.values()) > 0
