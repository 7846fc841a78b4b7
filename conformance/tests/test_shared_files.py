"""Runs that write one file at the same time, or are killed while they write it."""

import errno
import fcntl
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from made_up_results import results
from ptxconform import files
from ptxconform.cli import run
from ptxconform.errors import SuiteError
from ptxconform.packs.reader import Pack
from ptxconform.packs.writer import write_pack
from ptxconform.packtools.compute import write_computed
from ptxconform.running.baseline import Baseline
from ptxconform.running.selection import Selection
from tiny_packs import COMPUTED, command, vector

KILLED = """if True:
    import os, signal, sys
    from pathlib import Path
    from ptxconform import files
    from ptxconform.packs.writer import write_pack
    from tiny_packs import COMPUTED, vector
    os.replace = os.rename = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    path = Path(sys.argv[1])
    files.write(path, b"new") if path.suffix == ".json" else write_pack(path, COMPUTED, [vector("not.b32")])
"""


def write(path):
    files.write(path, b"old") if path.suffix == ".json" else write_pack(path, COMPUTED, [vector()])


def contents(path):
    return {each.name: each.read_bytes() for each in path.iterdir()} if path.is_dir() else path.read_bytes()


def test_a_shard_keeps_what_another_wrote_during_its_run(tmp_path, capsys, monkeypatch):
    known = tmp_path / "known"

    def overtaken(*_, **__):
        known.write_text("clz.b32 wrong # the other shard's\n")
        return results({"not.b32": "wrong"}, shard="1/2")

    monkeypatch.setattr(run, "run", overtaken)
    assert command(capsys, "run", "--baseline", known, "--update-baseline")[0] == 0
    assert [entry.pattern for entry in Baseline.load(known).entries] == ["clz.b32", "not.b32"]


def test_no_update_is_lost_whichever_name_the_file_goes_by(tmp_path):
    tally, link = tmp_path / "tally", tmp_path / "link"
    tally.touch()
    link.symlink_to(tally)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda path: files.update(path, lambda: path.read_bytes() + b"."), [tally, link] * 100))
    assert (tally.read_bytes(), sorted(tmp_path.iterdir())) == (b"." * 200, [link, tally])


@pytest.mark.parametrize("name", ["pack", "pack.zip"])
def test_two_computations_make_the_pack_that_one_would(tmp_path, name):
    together = threading.Barrier(2)

    def compute(form):
        together.wait()
        write_computed(tmp_path / name, Selection((form,)), 1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(compute, ["not.b32", "clz.b32"]))
    write_computed(tmp_path / f"whole-{name}", Selection(("not.b32", "clz.b32")), 1)
    assert contents(tmp_path / name) == contents(tmp_path / f"whole-{name}")


@pytest.mark.parametrize("name", ["results.json", "pack", "pack.zip"])
def test_a_kill_leaves_the_old_file_and_nothing_to_commit(tmp_path, monkeypatch, name):
    if not shutil.which("git"):
        pytest.skip("git is not on PATH")
    path = tmp_path / name
    write(path)
    before = contents(path)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    untracked = ["git", "-C", tmp_path, "ls-files", "--others", "--exclude-standard"]
    listed = subprocess.check_output(untracked)
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == -signal.SIGKILL
    assert (contents(path), subprocess.check_output(untracked)) == (before, listed)
    write(path)
    assert (contents(path), sorted(each.name for each in tmp_path.iterdir())) == (before, [".git", name])


@pytest.mark.parametrize(("name", "mode"), [("results.json", 0o600), ("pack.zip", 0o664), ("pack", 0o750)])
def test_a_link_and_the_mode_are_kept(tmp_path, name, mode):
    real, link = tmp_path / "real" / name, tmp_path / name
    write(real)
    real.chmod(mode)
    link.symlink_to(real)
    write(link)
    assert (link.readlink(), real.stat().st_mode & 0o777) == (real, mode)


def test_new_parts_of_a_pack_take_the_mode_of_its_manifest(tmp_path):
    write(tmp_path / "pack")
    (tmp_path / "pack/manifest.json").chmod(0o660)
    write_pack(tmp_path / "pack", COMPUTED, [vector("not.b32")])
    assert {each.stat().st_mode & 0o777 for each in (tmp_path / "pack").iterdir()} == {0o660}


def test_an_empty_folder_becomes_a_pack_in_one_step(tmp_path, monkeypatch):
    moves, put_in_place = [], files.put_in_place
    monkeypatch.setattr(
        files, "put_in_place", lambda *paths, **like: moves.append(put_in_place(*paths, **like))
    )
    (tmp_path / "pack").mkdir(0o700)
    write(tmp_path / "pack")
    assert (len(moves), list(Pack(tmp_path / "pack").headings)) == (1, ["mov.b32"])
    assert (tmp_path / "pack").stat().st_mode & 0o777 == 0o700


def test_a_file_system_without_locks_can_still_be_written(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    write_computed(tmp_path / "pack", Selection(("not.b32",)), 1)
    assert [each.name for each in tmp_path.iterdir()] == ["pack"]


def test_the_longest_name_and_a_name_in_the_way(tmp_path):
    files.write(tmp_path / ("\N{GRINNING FACE}" * 63), b"fits")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"fits"]
    (tmp_path / ".report.writing").touch()
    with pytest.raises(SuiteError, match="cannot write"):
        files.write(tmp_path / "report", b"")
