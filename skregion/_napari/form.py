"""The widget's controls and their layout."""

from collections.abc import Sequence
from typing import Any

from qtpy import QtWidgets as Q
from qtpy.QtCore import Qt

from .work import DETAIL_STEPS, Settings

#: The list of channels scrolls beyond this many rows.
CHANNEL_ROWS = 4
_ID = Qt.ItemDataRole.UserRole


class LayerChoice(Q.QComboBox):
    """A choice of layer that survives renaming and reordering. Each item's data is a layer's id."""

    def __init__(self, optional: bool = False) -> None:
        super().__init__()
        self._optional = optional
        self.setSizeAdjustPolicy(Q.QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    def offer(self, layers: Sequence[Any]) -> None:
        """List these layers, without announcing a change."""
        chosen = self.currentData()
        self.blockSignals(True)
        self.clear()
        if self._optional:
            self.addItem("none", None)
        for layer in layers:
            self.addItem(layer.name, str(layer.unique_id))
        self.setCurrentIndex(max(0, self.findData(chosen)))
        self.blockSignals(False)

    def choose(self, layer: Any) -> None:
        self.setCurrentIndex(self.findData(str(layer.unique_id)))


class ChannelList(Q.QListWidget):
    """Layers to tick."""

    def offer(self, layers: Sequence[Any]) -> None:
        """List these layers, without announcing a change."""
        ticked = self.ticked()
        self.blockSignals(True)
        self.clear()
        for layer in layers:
            item = Q.QListWidgetItem(layer.name, self)
            item.setData(_ID, str(layer.unique_id))
            item.setCheckState(Qt.CheckState.Checked if item.data(_ID) in ticked else Qt.CheckState.Unchecked)
        self.blockSignals(False)
        self.setFixedHeight(max(0, self.sizeHintForRow(0)) * min(len(layers), CHANNEL_ROWS) + 8)

    def tick(self, layers: Sequence[Any]) -> None:
        """Tick these layers and no others."""
        wanted = {str(layer.unique_id) for layer in layers}
        for item in map(self.item, range(self.count())):
            item.setCheckState(Qt.CheckState.Checked if item.data(_ID) in wanted else Qt.CheckState.Unchecked)

    def ticked(self) -> list[str]:
        """The ids of the ticked layers."""
        items = map(self.item, range(self.count()))
        return [item.data(_ID) for item in items if item.checkState() == Qt.CheckState.Checked]


class Form(Q.QWidget):
    """The controls, with no behaviour."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = Q.QFormLayout(self)
        self.rows.setFieldGrowthPolicy(Q.QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.rows.setVerticalSpacing(4)
        self._labels: dict[Any, list[Any]] = {}
        self._add_image_rows()
        self._add_segment_rows()
        self._add_stroke_rows()
        self._add_result_rows()

    def _add_image_rows(self) -> None:
        self.image, self.mask_layer, self.channels = LayerChoice(), LayerChoice(optional=True), ChannelList()
        self.open = _button("Open…", "Open an image or labels at the pixel size that the file states.")
        self.slices = _choice({"depth: one volume": False, "time: frame by frame": True})
        self._row("Image", self.image, self.open, tip="The layer to segment.")
        self._row("Also use", self.channels, tip="Tick the layers that are further channels of the image.")
        self._row("Slices are", self.slices, tip="What the image's first axis means.")
        self._row("Mask", self.mask_layer, tip="Pixels where this layer is 0 are left out.")

    def _add_segment_rows(self) -> None:
        self.kind = _choice({kind: kind for kind in ("regions", "objects", "classes")})
        self.segment = _button("Segment", "Segment the image into a new Labels layer.")
        self.segment.setStyleSheet("font-weight: bold; padding: 6px")
        self.detail = Q.QSlider(Qt.Orientation.Horizontal)
        self.detail.setRange(-DETAIL_STEPS, DETAIL_STEPS)
        self.default_detail = _button("Reset", "Go back to the default regions.")
        self.min_size, self.n_classes = _number("default", 10**9, " pixels"), _number("automatic", 255)
        self.diameter = _number("automatic", 10**4, " pixels")
        kinds = "Regions: every uniform area.\nObjects: nuclei or grains on a background.\nClasses: phases or tissues."
        self._row("Find", self.kind, tip=kinds)
        self._row("Diameter", self.diameter, tip="Of a typical object.")
        self._row("Classes", self.n_classes)
        self.rows.addRow(self.segment)
        self._row("Detail", self.detail, self.default_detail, tip="Left for fewer regions, right for more.")
        self._row("Least size", self.min_size, tip="Smaller objects are dropped. Other parts join a neighbour.")

    def _add_stroke_rows(self) -> None:
        self.strokes = LayerChoice(optional=True)
        self.new_strokes = _button("New", "Add an empty layer on the image, and take up the brush.")
        self.as_markers = Q.QCheckBox("Segment obeys them")
        self.as_markers.setChecked(True)
        self.train = _button("Train", "Learn one class for each label of the strokes, and classify the image.")
        self.apply = _button("Apply", "Classify the image that is chosen now, by the classes last found or learnt.")
        self._heading("Correct or teach with strokes")
        self._row("Strokes", self.strokes, self.new_strokes, tip="A Labels layer with a few painted strokes.")
        self._row("Markers", self.as_markers, tip="One label across a border joins.\nTwo in one piece part it.")
        self._row("Classifier", self.train, self.apply)

    def _add_result_rows(self) -> None:
        self.labels = LayerChoice()
        self.save = _button("Save CSV…", "Measure these labels as they are now, and save the table.")
        self.confidence = _button("Show confidence", "Colour the pixels that are in doubt.")
        self.probabilities = _button("Show probabilities", "Add a layer for each class, with its chance.")
        self.track = _button("Track", "Follow these labels through the frames, as they are now.")
        self.status = Q.QLabel()
        self.status.setWordWrap(True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.progress, self.stop = Q.QProgressBar(), _button("Stop", "Stop after the current frame.")
        self._heading("Results")
        self._row("Labels", self.labels, tip="The labels that are saved as a table, or tracked.")
        self._row("", self.save, self.track)
        self._row("", self.confidence)
        self._row("", self.probabilities)
        self.rows.addRow(self.status)
        self._row("", self.progress, self.stop)

    def settings(self) -> Settings:
        return Settings(
            self.kind.currentData(),
            self.detail.value(),
            self.min_size.value() or None,
            self.diameter.value() or None,
            self.n_classes.value() or None,
        )

    def show_row(self, control: Any, shown: bool) -> None:
        """Show or hide the row that begins with `control`."""
        for part in self._labels[control]:
            part.setVisible(shown)

    def _row(self, text: str, control: Any, *buttons: Any, tip: str = "") -> None:
        label, field = Q.QLabel(text), Q.QWidget()
        line = Q.QHBoxLayout(field)
        line.setContentsMargins(0, 0, 0, 0)
        line.addWidget(control, 1)
        for button in buttons:
            line.addWidget(button, int(isinstance(control, Q.QPushButton)))
        label.setToolTip(tip)
        field.setToolTip(tip)
        self.rows.addRow(label, field)
        self._labels[control] = [label, field]

    def _heading(self, text: str) -> None:
        label = Q.QLabel(text)
        label.setStyleSheet("font-weight: bold; padding-top: 10px")
        self.rows.addRow(label)


def _button(text: str, tip: str) -> Any:
    button = Q.QPushButton(text)
    button.setToolTip(tip)
    return button


def _choice(items: dict[str, Any]) -> Any:
    box = Q.QComboBox()
    for text, value in items.items():
        box.addItem(text, value)
    return box


def _number(at_zero: str, highest: int, suffix: str = "") -> Any:
    box = Q.QSpinBox()
    box.setRange(0, highest)
    box.setSpecialValueText(at_zero)
    box.setSuffix(suffix)
    box.setKeyboardTracking(False)  # typing 200 is not asking for 2 and 20
    return box
