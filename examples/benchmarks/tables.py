"""Time a call, and keep tables in doc/results/."""

import importlib.metadata
import platform
import re
import timeit
from pathlib import Path

import joblib
import pandas as pd

import skregion

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "doc" / "results"
#: The cell of a method that cannot take the input.
NOT_APPLICABLE = "n/a"
PACKAGES = ("numpy", "numba", "scikit-image", "dask", "pottslab", "dpm_srm", "opencv")


def write(name, rows):
    """Print a list of rows, each a dict, and store it."""
    table = pd.DataFrame(rows, dtype=object).fillna(NOT_APPLICABLE)
    table.to_csv(RESULTS / f"{name}.csv", index=False, lineterminator="\n")
    print(table.to_string(index=False))


def read(name):
    """A stored table, as text, indexed by its first column."""
    return pd.read_csv(RESULTS / f"{name}.csv", index_col=0, dtype=str, keep_default_na=False)


def number(cell):
    """The value in a cell of a stored table, or NaN."""
    return float("nan" if cell == NOT_APPLICABLE else cell.strip("*%").replace(",", ""))


def seconds(call, repeats=5, budget=1.5):
    """The least time of up to `repeats` calls, stopping once `budget` seconds are spent. Compile beforehand."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        times.append(timeit.timeit(call, number=1))
    return min(times)


def rounded(value):
    """Three significant digits, without an exponent."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def dimensions(shape):
    return " \N{MULTIPLICATION SIGN} ".join(f"{length:,}" for length in shape)


def describe_machine():
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    installed = {f"{each.name} {each.version}" for each in importlib.metadata.distributions()}
    versions = [each for prefix in PACKAGES for each in sorted(installed) if re.match(rf"{prefix}[ -]", each)]
    row = {
        "processor": model[1] if model else platform.processor() or platform.machine(),
        "cores": joblib.cpu_count(),
        "system": f"{platform.system()}, Python {platform.python_version()}",
        "packages": ", ".join([f"skregion {skregion.__version__}", *versions]),
    }
    pd.DataFrame([row]).to_csv(RESULTS / "machine.csv", index=False, lineterminator="\n")
