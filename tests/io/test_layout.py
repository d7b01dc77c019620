"""The modules of skregion.io import each other in no circle, not even within a function."""

import ast
import graphlib
from pathlib import Path

import skregion.io


def test_imports_run_one_way():
    needs = {}
    for path in Path(skregion.io.__file__).parent.glob("_*.py"):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        near = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level == 1]
        needs[path.stem] = {node.module or alias.name for node in near for alias in node.names}
    assert set(graphlib.TopologicalSorter(needs).static_order()) == set(needs)  # which raises on a circle
