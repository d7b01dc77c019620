"""Draw doc/images/napari.jpg again. With no display: xvfb-run -s "-screen 0 1400x900x24" python THIS_FILE"""

import time
from pathlib import Path

import napari
from napari.utils.notifications import notification_manager
from PIL import Image
from qtpy.QtWidgets import QApplication

viewer = napari.Viewer(title="skregion")
viewer.window.resize(1200, 720)
viewer.open_sample("skregion", "coins")
_, widget = viewer.window.add_plugin_dock_widget("skregion", "Segment")
widget.kind.setCurrentText("objects")
notification_manager.notification_ready.block()  # the notice about compiling would cover the picture
widget.segment.click()
while widget.busy:
    QApplication.processEvents()
    time.sleep(0.01)
viewer.reset_view()
QApplication.processEvents()
picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
picture.save(Path(__file__).parent / "images" / "napari.jpg", quality=88)
viewer.close()
