import pytest
from PIL import Image

from skregion.cli import main
from tests.cli.scene import IMAGE


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    Image.fromarray(IMAGE).save("a.png")
    return tmp_path


@pytest.fixture
def run(capsys):
    def command(words, status=0):
        returned = main(words.split() if isinstance(words, str) else words)
        out, err = capsys.readouterr()
        assert returned == status, err
        return out.splitlines(), [line for line in err.splitlines() if not line.startswith("Compiling")]

    return command
