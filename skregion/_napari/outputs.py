"""The layers that the widget makes: which may be replaced, and keeping their tables true."""

import dataclasses
import functools
import zlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer

from . import work
from .files import COLOURS
from .runner import Runner
from .source import Source

#: Labels are measured once they have stayed the same for this long, in milliseconds, and not during a drag or a stroke.
SETTLING = 300
#: How a layer of labels is drawn at first: faint enough to judge the image beneath.
LABELS = {"opacity": 0.4}
#: And a layer of confidence: clear where it is 1, and ever redder down to an even chance.
CONFIDENCE = {
    "colormap": {"colors": [[1, 0, 0, 1], [1, 1, 0, 0]], "name": "doubt"},
    "contrast_limits": (0.5, 1),
    "rgb": False,
}
#: A class's probability: light of its own colour, added to the others'.
PROBABILITY = {"contrast_limits": (0, 1), "blending": "additive", "opacity": 0.7, "rgb": False}
#: The key in a layer's metadata that marks it as a result, and so as no image to offer for segmenting.
DERIVED = "skregion_derived"


def _checksum(data: Any) -> int:
    return zlib.crc32(np.ascontiguousarray(data).data)


@dataclasses.dataclass
class _Made:
    """A layer as the widget left it."""

    source: Source
    kind: str
    name: str
    checksum: int
    measured: int | None = None  #: the checksum of the data that its features describe


class Outputs(QObject):
    """Shows results as layers. One that the user has edited or renamed is theirs, and is never replaced."""

    def __init__(self, viewer: Any, runner: Runner) -> None:
        super().__init__(runner)
        self._viewer, self._runner = viewer, runner
        self._made: dict[Any, _Made] = {}
        self._touched: set[Any] = set()
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.setInterval(SETTLING)
        self._timer.timeout.connect(self._measure_touched)
        viewer.layers.events.removed.connect(self._forget)

    @property
    def settled(self) -> bool:
        """Whether no layer is waiting to be measured."""
        return not self._touched

    def source_of(self, layer: Any) -> Source | None:
        """The image that a layer was made from, if it was made here."""
        made = self._made.get(layer.unique_id)
        return None if made is None else made.source

    def show(self, source: Source, kind: str, data: NDArray[Any], spare: Collection[Any], style: Any = None) -> Any:
        """Put `data` in the layer of this kind for this image, or in a new one. `spare` has the ids of inputs.

        With a `style` it is an Image layer, and otherwise one of labels.
        """
        ours = [(each, self._made[each.unique_id]) for each in self._viewer.layers if each.unique_id in self._made]
        ours = [(each, made) for each, made in ours if made.source.key == source.key and each.unique_id not in spare]
        layer = next((each for each, made in reversed(ours) if made.kind == kind and _untouched(each, made)), None)
        if layer is not None and layer.data.shape == data.shape:
            layer.data = data
            if self._made[layer.unique_id].source is not source:  # the image may have been moved or rescaled
                for name, value in source.place.items():
                    setattr(layer, name, value)
        elif style:
            name = f"{source.name} {kind}"
            layer = self._viewer.add_image(data, name=name, metadata={DERIVED: True}, **source.place, **style)
        else:
            layer = self._viewer.add_labels(data, name=f"{source.name} {kind}", **source.place, **LABELS)
            # Undoing a stroke announces no painting, only a redrawing.
            layer.events.paint.connect(self._touch)
            layer.events.set_data.connect(self._touch)
        self._made[layer.unique_id] = _Made(source, kind, layer.name, _checksum(data))
        if not layer.visible:
            layer.visible = True
        if not style:
            for other, _ in ours:  # two results on top of each other cannot be read
                if other.unique_id != layer.unique_id and other.visible:
                    other.visible = False
            layer.features = {}
            self._measure_soon(layer.unique_id)
        return layer

    def show_probabilities(self, source: Source, chances: dict[int, NDArray[Any]]) -> None:
        self._withdraw(source, "probability")  # the last fit may have had other classes
        for k, (label, data) in enumerate(chances.items()):
            self.show(source, f"probability {label}", data, (), PROBABILITY | {"colormap": COLOURS[k % len(COLOURS)]})

    def show_tracks(self, tracks: work.Tracks) -> None:
        source = tracks.source
        graph = {label: [parent] for label, parent in (source.lineage or {}).items() if parent}
        self._withdraw(source, "tracks")
        layer = self._viewer.add_tracks(tracks.points, graph=graph, name=f"{source.name} tracks", **source.place)
        self._made[layer.unique_id] = _Made(source, "tracks", layer.name, _checksum(layer.data))

    def _withdraw(self, source: Source, kind: str) -> None:
        """Remove the layers of this image whose kind starts so, unless the user has made them their own."""
        for layer in list(self._viewer.layers):
            made = self._made.get(layer.unique_id)
            if made and made.source.key == source.key and made.kind.startswith(kind) and _untouched(layer, made):
                self._viewer.layers.remove(layer)

    def _forget(self, event: Any) -> None:
        self._made.pop(event.value.unique_id, None)

    def _touch(self, event: Any) -> None:
        self._measure_soon(event.source.unique_id)

    def _measure_soon(self, key: Any) -> None:
        self._touched.add(key)
        self._timer.start()

    def _measure_touched(self) -> None:
        for layer in self._viewer.layers:
            if layer.unique_id in self._touched and (made := self._made.get(layer.unique_id)):
                job = functools.partial(_measure_if_changed, made, layer.data)
                self._runner.submit(f"Measuring {layer.name}", job, functools.partial(self._describe, layer, made))
        self._touched.clear()

    def _describe(self, layer: Any, made: _Made, result: tuple[int, dict[str, Any]] | None) -> None:
        if result is not None and self._made.get(layer.unique_id) is made:
            made.measured, table = result
            # napari finds the row under the cursor by "index". A class with a row for each frame has no one row.
            _, places, counts = np.unique(table["label"], return_inverse=True, return_counts=True)
            layer.features = table | {"index": np.where(counts[places] == 1, table["label"], -1)}


def _untouched(layer: Any, made: _Made) -> bool:
    return layer.name == made.name and _checksum(layer.data) == made.checksum


def _measure_if_changed(made: _Made, data: Any, progress: work.Progress) -> tuple[int, dict[str, Any]] | None:
    if _checksum(data) == made.measured:
        return None
    data = np.array(data)  # the user may paint on meanwhile
    return _checksum(data), work.measure(made.source, data, progress)
