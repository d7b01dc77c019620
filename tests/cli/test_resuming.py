"""Batches that are shared among processes, stopped and resumed."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tifffile

from skregion.cli import _workers
from skregion.cli._job import Job
from tests.cli.scene import IMAGE, names

WORDS = "segment in -o out/ --table --summary all.csv --counts n.csv"


@pytest.fixture(autouse=True)
def batch(folder):
    (folder / "in").mkdir()
    for k in range(6):
        tifffile.imwrite(f"in/{k}.tif", np.roll(IMAGE, k, axis=1), tile=(16, 16))


def results():
    return {path: path.read_bytes() for path in (Path("all.csv"), Path("n.csv"), *Path("out").iterdir())}


def forget():
    for path in results():
        path.unlink()


def stop_at(monkeypatch, name):
    run = Job.run

    def stopping(job, *arguments, **keywords):
        if job.source.name == name:
            raise KeyboardInterrupt
        return run(job, *arguments, **keywords)

    monkeypatch.setattr(Job, "run", stopping)


def test_a_resumed_batch_equals_a_whole_one_and_redoes_nothing(run, monkeypatch):
    run(f"{WORDS} -j 1")
    whole = results()
    forget()
    with monkeypatch.context() as patch:
        stop_at(patch, "4.tif")
        run(f"{WORDS} -j 1", status=130)
    assert pd.read_csv("all.csv")["file"].nunique() == len(pd.read_csv("n.csv")) == 4
    lines, [notice] = run(f"{WORDS} -j 1 --resume")
    assert ([line[3] for line in lines], notice) == (["4", "5"], "Kept 4 finished inputs.")
    assert results() == whole


@pytest.mark.parametrize("memory", ["", "--memory 0.0001"], ids=["whole", "in tiles"])
def test_what_is_missing_is_measured_from_the_stored_labels(run, memory):
    run("segment in -o out/ --n-segments 1 -j 1")
    before = {path: path.stat().st_mtime_ns for path in Path("out").iterdir()}
    lines, _ = run(f"{WORDS} -j 1 --resume {memory}")
    assert all("1 region, " in line and "labels kept" in line for line in lines)
    assert list(pd.read_csv("all.csv")["size"]) == [IMAGE.size] * 6 == list(pd.read_csv("out/0-labels.csv")["size"]) * 6
    assert {path: path.stat().st_mtime_ns for path in before} == before


@pytest.mark.parametrize("cut", [1, 2, 30, 400])
def test_a_summary_that_was_cut_short_is_completed(run, cut):
    run(f"{WORDS} -j 1")
    whole = results()
    Path("all.csv").write_bytes(whole[Path("all.csv")][:-cut])
    run(f"{WORDS} -j 1 --resume")
    assert results() == whole


def test_polygons_are_resumed_too(run):
    run("segment in/0.tif -o out/ --format gpkg")
    before = Path("out/0-labels.gpkg").read_bytes()
    run(f"{WORDS} --format gpkg -j 1 --resume")
    assert (len(pd.read_csv("all.csv")), Path("out/0-labels.gpkg").read_bytes()) == (12, before)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("my,notes\n1,2\n", "not as skregion wrote it"),
        ("file;frame;label\nin/0.tif;0;1\n", "not as skregion wrote it"),
        ("file,frame,count\nin/0.tif,0,1\n", "not as skregion wrote it"),
        ("file,frame,label\nother.tif,0,1\n", "other.tif, which is not among the inputs"),
    ],
)
def test_resuming_loses_no_other_table(run, text, cause):
    Path("all.csv").write_text(text)
    assert cause in run(f"{WORDS} -j 1 --resume", status=1)[1][0]
    assert Path("all.csv").read_text() == text


def test_another_program_s_file_is_not_taken_for_finished_labels(run):
    tifffile.imwrite("theirs.tif", IMAGE)
    assert "exists" in run("segment a.png -o theirs.tif --resume", status=1)[1][0]


# The command, which sends itself a signal as it writes its third table. A worker is held back until then, or it might
# do the whole batch first, and the signal waits until that worker is at its second job.
SIGNALLED = """
import itertools, signal, sys, threading
from skregion.cli import _job, _workers, main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for jobs in the background
write, calls = _job.write_table, itertools.count(1)
ready, third, asked = _workers._Worker.ready, threading.Event(), threading.Semaphore(0)
def ready_late(worker):
    third.wait()
    asked.release()
    return ready(worker)
def write_table(*arguments):
    if next(calls) == 3:
        third.set()
        if sys.argv[-2:] == ["-j", "2"]:
            asked.acquire(timeout=120), asked.acquire(timeout=120)
        signal.raise_signal(int(sys.argv[1]))
    write(*arguments)
_job.write_table, _workers._Worker.ready = write_table, ready_late
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize(
    ("name", "options"), [("SIGTERM", "-j 1"), ("SIGINT", "-j 2"), ("SIGTERM", "--memory 0.0001"), ("SIGKILL", "-j 1")]
)
def test_after_a_signal_the_summary_holds_exactly_the_finished_inputs(run, folder, name, options):
    for k in range(6, 30):
        tifffile.imwrite(f"in/{k}.tif", IMAGE, tile=(16, 16))
    number = getattr(signal, name)
    status = subprocess.call([sys.executable, "-c", SIGNALLED, str(int(number)), *f"{WORDS} {options}".split()])
    assert status == (-number if name == "SIGKILL" else 128 + number)
    finished = {Path(file).stem for file in pd.read_csv("all.csv")["file"]}
    left = {left for left in names(folder / "out") if not (name == "SIGKILL" and left.startswith("."))}
    assert left == {f"{stem}-labels{suffix}" for stem in finished for suffix in (".csv", ".tif")}
    assert 2 <= len(finished) < 30
    assert len(run(f"{WORDS} -j 1 --resume")[0]) == 30 - len(finished)
    assert len(pd.read_csv("all.csv")) == 60


def leave_to_the_worker(monkeypatch, until):
    """This process does its first job only when the other has got so far."""
    run, deadline = Job.run, time.monotonic() + 600

    def late(*arguments):
        monkeypatch.setattr(Job, "run", run)
        while not until() and time.monotonic() < deadline:
            time.sleep(0.05)
        return run(*arguments)

    class Set(threading.Event):  # or a worker that has to compile would in turn wait for this process
        def __init__(self):
            super().__init__()
            self.set()

    monkeypatch.setattr(Job, "run", late)
    monkeypatch.setattr(_workers, "threading", SimpleNamespace(Event=Set))


def test_a_second_process_gives_the_same_files_and_reports_failures(run, monkeypatch):
    np.save("in/3.5.npy", np.full((8, 8), np.inf))
    _, expected = run(f"{WORDS} -j 1", status=1)
    alone = results()
    forget()
    leave_to_the_worker(monkeypatch, Path("out/5-labels.tif").exists)
    lines, errors = run(f"{WORDS} -j 2", status=1)
    assert lines[0].startswith(os.path.join("in", "1.tif"))
    assert (errors, results()) == (expected, alone)


def test_a_process_that_dies_costs_one_input(run, monkeypatch):
    send, killed = _workers._Worker._send, []

    def kill_and_send(worker, message):
        if message:
            killed.append(worker._process.kill())
        send(worker, message)

    monkeypatch.setattr(_workers._Worker, "_send", kill_and_send)
    leave_to_the_worker(monkeypatch, lambda: killed)
    lines, [error] = run(f"{WORDS} -j 2", status=1)
    assert (len(lines), "its process died" in error) == (5, True)


def test_a_second_process_gets_the_batch_s_fit(run, monkeypatch):
    run(f"{WORDS} --classes 2 -j 1")
    alone = results()
    forget()
    leave_to_the_worker(monkeypatch, Path("out/5-labels.tif").exists)
    run(f"{WORDS} --classes 2 -j 2")
    assert results() == alone
