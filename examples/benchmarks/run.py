"""Measure the tables of the documentation again, and write them to doc/results/.

With no name, everything but ``gigapixel`` runs. Times mean something only on an idle machine.
"""

import os

# Before NumPy and the peers are imported: each method gets one thread, unless a table asks for more.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import argparse
import time

import accuracy
import claims
import false_alarms
import files
import memory
import readme
import speed
import sureness
import tables

BENCHMARKS = {
    "accuracy": accuracy.scenes,
    "sweep": accuracy.sweep,
    "faint": claims.faint,
    "claims": claims.claims,
    "false_alarms": false_alarms.by_noise,
    "alpha": false_alarms.by_alpha,
    "sureness": sureness.calibration,
    "speed": speed.peers,
    "interfaces": speed.interfaces,
    "growth": speed.growth,
    "threads": speed.threads,
    "files": files.formats,
    "batch": files.batch,
    "memory": memory.in_memory,
    "zarr": memory.zarr_to_zarr,
    "gigapixel": memory.gigapixel,
    "figure": readme.figure,
    "headline": readme.headline,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or [name for name in BENCHMARKS if name != "gigapixel"]
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is called {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    for name in names:
        start = time.perf_counter()
        BENCHMARKS[name]()
        print(f"{name} took {time.perf_counter() - start:.0f} s\n", flush=True)
    tables.describe_machine()


if __name__ == "__main__":
    main()
