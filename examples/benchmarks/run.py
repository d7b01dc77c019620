"""Measure the tables of the documentation again, and write them to doc/results/.

With no name, everything runs but ``tune``, and those on real images only with ``--real``. Times mean something only on
an idle machine.
"""

import os

# Before NumPy and the peers are imported: each method gets one thread, unless a table asks for more.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import argparse
import concurrent.futures
import multiprocessing
import pkgutil
import time
import traceback
from pathlib import Path

#: These time nothing, so they run side by side, one on each core. The slowest come first.
UNTIMED = {
    "real": "real:score",
    "real_answers": "real_answers:score",
    "memory": "memory:in_memory",
    "alpha": "false_alarms:by_alpha",
    "false_alarms": "false_alarms:by_noise",
    "faint": "claims:faint",
    "probability": "probability:calibration",
    "sureness": "sureness:calibration",
    "classes": "grouping:classes",
    "objects": "grouping:objects",
    "accuracy": "accuracy:scenes",
    "sweep": "accuracy:sweep",
    "grow": "cells:grown",
    "track": "cells:tracked",
    "figure": "readme:figure",
}
#: These then run one at a time, in this order.
IN_TURN = {
    "tune": "accuracy:tune",
    "claims": "claims:claims",
    "ablation": "ablation:table",
    "speed": "speed:peers",
    "interfaces": "speed:interfaces",
    "growth": "speed:growth",
    "grouping_cost": "grouping:cost",
    "cells_cost": "cells:cost",
    "threads": "speed:threads",
    "files": "files:formats",
    "batch": "files:batch",
    "zarr": "memory:zarr_to_zarr",
    "headline": "readme:headline",
}
BENCHMARKS = UNTIMED | IN_TURN


def measure(name, options):
    """Run one benchmark, and say whether it succeeded. One that fails does not stop the others."""
    start, arguments = time.perf_counter(), (options.real, options.peers) if name.startswith("real") else ()
    try:
        pkgutil.resolve_name(BENCHMARKS[name])(*arguments)
    except Exception:
        traceback.print_exc()
        return False
    print(f"{name} took {time.perf_counter() - start:.0f} s\n", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--real", type=Path, metavar="FOLDER", help="sets of labelled images, as real.py describes")
    parser.add_argument("--peers", type=Path, metavar="JSON", help="the peers' scores on those sets")
    options = parser.parse_args()
    lacking = {"real": "--real FOLDER"} if not options.real else {}
    lacking |= {} if options.real and options.peers else {"real_answers": "--real FOLDER and --peers JSON"}
    names = options.names or [name for name in BENCHMARKS if name != "tune" and name not in lacking]
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is called {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    for name in lacking.keys() & names:
        parser.error(f"{name} needs {lacking[name]}")
    with concurrent.futures.ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        futures = {name: pool.submit(measure, name, options) for name in UNTIMED if name in names}
    succeeded = {name: future.result() for name, future in futures.items()}
    succeeded |= {name: measure(name, options) for name in IN_TURN if name in names}
    pkgutil.resolve_name("tables:describe_machine")()
    if failed := [name for name, done in succeeded.items() if not done]:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
