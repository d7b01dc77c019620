"""The disk cache of compiled code, and doing without it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import skregion

SEGMENT = """
import skregion
assert skregion.segment(skregion.datasets.disc((48, 48), step=40)[0]).max() == 2
"""


def run(code, **options):
    return subprocess.run([sys.executable, "-W", "error", "-c", code], check=True, timeout=300, **options)


def test_a_second_process_compiles_nothing():
    exec(SEGMENT)
    run(f"""
import numba.core.event
with numba.core.event.install_recorder("numba:compile") as compiles:
    exec({SEGMENT!r})
assert not compiles.buffer, [event.data["dispatcher"] for _, event in compiles.buffer]
""")


def test_a_damaged_cache_is_compiled_again(tmp_path):
    code = """
import numpy as np
from skregion._core import graph, jit
from skregion.models import Poisson
assert graph.unite(3, np.array([[0, 2]], np.int32)).tolist() == [0, 1, 0]
assert jit.compile_cost(Poisson.cost, 2, 2).address
"""
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    run(code, **options)
    for pattern, damage in ("*.nbc", lambda data: data[: len(data) // 2]), ("*.nbi", lambda data: b"\0" * len(data)):
        files = list(tmp_path.rglob(pattern))
        assert len(files) == 2
        for file in files:
            file.write_bytes(damage(file.read_bytes()))
        run(code, **options)


def test_the_kernels_run_as_python():
    run(f"import numpy; numpy.seterr(all='ignore')\n{SEGMENT}", env=os.environ | {"NUMBA_DISABLE_JIT": "1"})


def test_no_cache_folder_can_be_written(tmp_path):
    """Files stand where the folders would go, since permissions do not stop an administrator."""
    package = tmp_path / "skregion"
    shutil.copytree(Path(skregion.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    run(
        f"{SEGMENT}import gc; assert gc.isenabled() and skregion.__path__ == [{str(package)!r}]",
        cwd=tmp_path,
        env=os.environ | folders,
    )
    assert not list(tmp_path.rglob("*.nbi"))
