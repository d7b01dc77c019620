"""The widget: what each control does."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.notifications import show_error, show_info
from qtpy.QtWidgets import QFileDialog

from skregion import ClassSegmenter, io

from . import work
from .files import LayerData, layers_of
from .form import Form, LayerChoice
from .outputs import CONFIDENCE, DERIVED, Outputs
from .runner import Runner
from .source import Source, axes_of, looks_timed, lying_on, read_source, shape_of

COMPILING = "Compiling for this machine, which takes a while. Later runs reuse the result."
#: A new brush is this share of the image's longer side wide, and at least one pixel.
BRUSH = 0.01


class SegmentWidget(Form):
    """Segment a layer, steer the result, correct it with strokes, and save its table."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer, self.runner = napari_viewer, Runner(self)
        self._outputs = Outputs(napari_viewer, self.runner)
        self._analysis: work.Analysis | None = None  # of the inputs that are chosen now
        self._shown: work.Analysis | work.Classes | None = None  # knows the confidence of the latest labels
        self._classifier: ClassSegmenter | None = None
        self._inputs: tuple[Any, ...] = (None,)
        self._outcome, self._told_of_compiling = "", False
        self._connect()
        self._list_layers()
        self._on_idle()

    @property
    def busy(self) -> bool:
        """Whether any work is running or due."""
        return self.runner.busy or not self._outputs.settled

    def _connect(self) -> None:
        for button, action in {
            self.open: self._open,
            self.segment: self._segment,
            self.default_detail: lambda: self.detail.setValue(0),
            self.new_strokes: self._add_strokes,
            self.train: self._train,
            self.apply: self._apply,
            self.confidence: self._show_confidence,
            self.probabilities: self._show_probabilities,
            self.track: self._track,
            self.save: self._save,
            self.stop: self._stop,
        }.items():
            button.clicked.connect(self._guarded(action))
        for choice in (self.image, self.mask_layer, self.slices):
            choice.currentIndexChanged.connect(self._list_layers)
        self.channels.itemChanged.connect(self._note_inputs)
        self.strokes.currentIndexChanged.connect(self._enable)
        self.kind.currentIndexChanged.connect(self._cut)
        for control in (self.detail, self.min_size, self.diameter, self.n_classes):
            control.valueChanged.connect(self._cut)
        events = self._viewer.layers.events
        for event in (events.inserted, events.removed, events.moved, events.renamed):
            event.connect(self._list_layers)
        self.runner.started.connect(self._on_start)
        self.runner.progressed.connect(self._on_progress)
        self.runner.compiling.connect(self._on_compiling)
        self.runner.failed.connect(self._complain)
        self.runner.idle.connect(self._on_idle)

    # What is chosen.

    def _layer(self, key: str | None) -> Any:
        return next((layer for layer in self._viewer.layers if str(layer.unique_id) == key), None)

    def _chosen(self, choice: LayerChoice) -> Any:
        return self._layer(choice.currentData())

    def _images(self) -> list[Any]:
        return [layer for layer in self._viewer.layers if isinstance(layer, Image) and DERIVED not in layer.metadata]

    def _list_layers(self, *_: Any) -> None:
        images, labels = self._images(), [layer for layer in self._viewer.layers if isinstance(layer, Labels)]
        self.image.offer(images)
        image = self._chosen(self.image)
        others = [layer for layer in images if layer.unique_id != image.unique_id]
        self.channels.offer([layer for layer in others if shape_of(layer) == shape_of(image)])
        self.mask_layer.offer(labels + [layer for layer in others if not layer.rgb])
        self.strokes.offer(labels)
        self.labels.offer(labels)
        if image is not None and self.image.currentData() != self._inputs[0]:
            self.slices.blockSignals(True)
            self.slices.setCurrentIndex(int(looks_timed(image)))
            self.slices.blockSignals(False)
        self._note_inputs()

    def _note_inputs(self, *_: Any) -> None:
        """Let go of the analysis when other inputs are chosen: the sliders must not steer an image that is not."""
        inputs = (*(box.currentData() for box in (self.image, self.mask_layer, self.slices)), *self.channels.ticked())
        if inputs != self._inputs:
            self._inputs, self._analysis, self._shown = inputs, None, None
            self.detail.setValue(0)
            self._say("Open an image to begin." if inputs[0] is None else "Press Segment.")
        self._enable()

    def _enable(self, *_: Any) -> None:
        image, kind = self._chosen(self.image), self.kind.currentData()
        for control, shown in {
            self.channels: self.channels.count() > 0,
            self.slices: image is not None and len(axes_of(image)) == 3,
            self.diameter: kind == "objects",
            self.n_classes: kind == "classes",
            self.detail: kind == "regions",
            self.probabilities: isinstance(self._shown, work.Classes),
        }.items():
            self.show_row(control, shown)
        for control, enabled in {
            self.segment: True,
            self.new_strokes: True,
            self.detail: self._analysis is not None,
            self.default_detail: self._analysis is not None and self.detail.value() != 0,
            self.as_markers: self.strokes.currentData() is not None,
            self.train: self.strokes.currentData() is not None,
            self.apply: self._classifier is not None,
            self.confidence: self._shown is not None,
            self.save: self.labels.count() > 0,
            self.track: self.labels.count() > 0 and image is not None and len(axes_of(image)) > 2,
        }.items():
            control.setEnabled(enabled and image is not None)

    def _source(self) -> Source:
        image, mask = self._chosen(self.image), self._chosen(self.mask_layer)
        others = [self._layer(key) for key in self.channels.ticked()]
        used = [layer.unique_id for layer in (image, mask, *others) if layer is not None]
        beside = [layer for layer in self._images() if layer.unique_id not in used]
        return read_source(image, others, mask, self.slices.currentData(), beside)

    def _chosen_labels(self) -> tuple[Source, Any]:
        """A copy of the labels to save or track, and the image that they were made from or else the chosen one."""
        layer = self._chosen(self.labels)
        source = self._outputs.source_of(layer)
        return source or self._source(), np.array(layer.data if source else lying_on(self._chosen(self.image), layer))

    def _copy_strokes(self, source: Source) -> Any:
        """A copy, since the user may paint on while the work runs."""
        return np.array(lying_on(self._chosen(self.image), self._chosen(self.strokes), one_frame=source.timed))

    # What the buttons do.

    def add_layers(self, layers: list[LayerData]) -> None:
        """Add a file's layers, and choose its image with all its channels."""
        added = [self._viewer.add_layer(Layer.create(*layer)) for layer in layers]
        if isinstance(added[0], Image):
            self.image.choose(added[0])
            self.channels.tick(added[1:])

    def _open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open an image or labels")[0]:
            self.runner.submit("Reading", lambda _: layers_of(io.open_image(path)), self.add_layers)

    def _segment(self) -> None:
        source = self._source()
        marked = self.as_markers.isChecked() and self.strokes.currentData() is not None
        self._analysis = analysis = work.Analysis(source, self._copy_strokes(source) if marked else None)
        self._submit(analysis, "Segmenting", prepare=self.kind.currentData() == "regions")
        self._enable()

    def _cut(self, *_: Any) -> None:
        self._enable()
        if self._analysis is not None:
            self._submit(self._analysis, "Labelling" if self.sender() is self.detail else "Segmenting")

    def _submit(self, analysis: work.Analysis, verb: str, prepare: bool = False) -> None:
        settings = self.settings()

        def show(result: tuple[Any, Any]) -> None:
            self._show_labels(analysis.source, settings.kind, *result)
            if prepare and self._analysis is analysis:
                self.runner.submit("Preparing the detail slider", analysis.prepare, lambda _: None)

        self.runner.submit(f"{verb} {analysis.source.name}", lambda count: analysis.labels(settings, count), show)

    def _add_strokes(self) -> None:
        source = self._source()
        layer = self._viewer.add_labels(np.zeros(source.shape, np.uint8), name="strokes", opacity=1, **source.place)
        layer.brush_size, layer.mode = max(1, round(BRUSH * max(source.shape[-2:]))), "paint"
        self.strokes.choose(layer)
        self._say("Paint strokes, and press M for a new label. Then press Segment or Train.")

    def _train(self) -> None:
        source = self._source()
        strokes = self._copy_strokes(source)

        self.runner.submit(
            "Training", lambda count: work.train(source, strokes, count), lambda fit: self._classify(source, fit)
        )

    def _apply(self) -> None:
        if self._classifier is not None:
            self._classify(self._source(), self._classifier)

    def _classify(self, source: Source, fit: ClassSegmenter) -> None:
        classes, settings = work.Classes(source, fit), self.settings()
        self.runner.submit(
            f"Classifying {source.name}",
            lambda count: classes.labels(settings, count),
            lambda data: self._show_labels(source, "learnt classes", data, classes),
        )

    def _show_confidence(self) -> None:
        if (shown := self._shown) is None:
            return
        about = "its class" if isinstance(shown, work.Classes) else "its region, at the default detail"

        def show(data: Any) -> None:
            self._outputs.show(shown.source, "confidence", data, (), CONFIDENCE)
            self._say(f"The redder a pixel, the less sure is {about}.")

        self.runner.submit("Weighing the confidence", shown.confidence, show)

    def _show_probabilities(self) -> None:
        if isinstance(shown := self._shown, work.Classes):
            show = functools.partial(self._outputs.show_probabilities, shown.source)
            self.runner.submit("Weighing the classes", shown.probabilities, show)

    def _track(self) -> None:
        source, labels = self._chosen_labels()
        if not source.timed or source.axes[0]:
            raise ValueError("tracking needs time as the first axis; set 'Slices are' to time, and segment again")

        def show(tracks: work.Tracks) -> None:
            self._show_labels(tracks.source, "tracked objects", tracks.labels, None)
            self._outputs.show_tracks(tracks)

        self.runner.submit("Tracking", lambda count: work.track(source, labels, count), show)

    def _save(self) -> None:
        layer, (source, labels) = self._chosen(self.labels), self._chosen_labels()
        # The dialog asks before it lets an existing file be chosen.
        if path := QFileDialog.getSaveFileName(self, "Save the table", f"{layer.name}.csv", "Tables (*.csv)")[0]:
            self.runner.submit(
                f"Saving {path}",
                lambda count: io.write_table(path, work.measure(source, labels, count), overwrite=True),
                lambda _: self._say(f"Saved {Path(path).name}."),
            )

    def _stop(self) -> None:
        self.runner.stop()
        self._say("Stopped.")
        self.status.setText("Stopping after this frame…")

    # What the user is shown.

    def _show_labels(self, source: Source, kind: str, data: Any, shown: work.Analysis | work.Classes | None) -> None:
        strokes, layers = self._chosen(self.strokes), self._viewer.layers
        inputs = [layer.unique_id for layer in (strokes, self._chosen(self.mask_layer)) if layer is not None]
        painting = strokes is not None and strokes in layers.selection
        layer = self._outputs.show(source, kind, data, inputs)
        if painting and layers.index(strokes) < layers.index(layer):  # the next stroke must not land in the result
            layers.move(layers.index(strokes), len(layers))
            layers.selection.active = strokes
        self._shown = shown
        if isinstance(shown, work.Classes):
            self._classifier = shown.fit
        self.labels.choose(layer)
        count = np.count_nonzero(np.unique(data)) if kind.endswith("classes") else int(data.max())
        noun = kind if count != 1 else kind.removesuffix("es" if kind.endswith("classes") else "s")
        self._say(f"{count:,} {noun}" + (f" in {source.n_frames} frames." if source.timed else "."))
        self._enable()

    def _say(self, outcome: str) -> None:
        self._outcome = outcome
        self.status.setText(outcome)

    def _guarded(self, action: Callable[[], None]) -> Callable[..., None]:
        def run(*_: Any) -> None:
            try:
                action()
            except ValueError as error:
                self._complain(error)

        return run

    def _complain(self, error: Exception) -> None:
        message = "There is not enough memory; crop the image." if isinstance(error, MemoryError) else str(error)
        self._say(message or type(error).__name__)
        show_error(f"skregion: {self._outcome}")

    def _on_start(self, title: str) -> None:
        self.progress.setRange(0, 0)
        self.show_row(self.progress, True)
        if not title.startswith(("Labelling", "Measuring")):  # these would flicker over the count during a drag
            self.status.setText(f"{title}…")

    def _on_progress(self, done: int, total: int) -> None:
        self.progress.setRange(0, total if total > 1 else 0)
        self.progress.setValue(done)

    def _on_compiling(self) -> None:
        self.status.setText(COMPILING)
        if not self._told_of_compiling:
            self._told_of_compiling = True
            show_info(f"skregion: {COMPILING}")

    def _on_idle(self) -> None:
        self.show_row(self.progress, False)
        self.status.setText(self._outcome or "Open an image to begin.")
