import errno
import fcntl
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import pytest

from deepvque.files import staged

WRITER = """
import pathlib, sys
from deepvque.files import staged
with staged(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("theirs")
    print(flush=True)
    sys.stdin.read()
"""


def write(path, text):
    with staged(path) as draft:
        draft.write_text(text)


def halfway_through(path):
    process = subprocess.Popen([sys.executable, "-c", WRITER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_a_full_disk_names_the_output_and_leaves_nothing(tmp_path):
    def fill(draft):
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=r"a\.json"), staged(tmp_path / "a.json") as draft:
        fill(draft)
    assert not list(tmp_path.iterdir())


def test_pyav_s_error_names_the_output_that_it_is_about(tmp_path):
    with pytest.raises(OSError) as raised, staged(tmp_path / "a.mp4") as video, staged(tmp_path / "b.png"):
        av.error.err_check(-errno.ENOSPC, str(video))
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(tmp_path / "a.mp4"))


def test_a_disk_that_is_found_full_only_on_flushing_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    write(tmp_path / "a.json", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"a\.json"):
        write(tmp_path / "a.json", "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.json": "old"}


def test_the_next_output_removes_a_killed_runs_drafts_and_no_others(tmp_path):
    (tmp_path / ".mine.part").mkdir()
    with halfway_through(tmp_path / "live.mp4") as live, halfway_through(tmp_path / "killed.mp4") as killed:
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.iterdir())) == 3
        write(tmp_path / "other.png", "ours")
    assert (live.returncode, (tmp_path / "live.mp4").read_text()) == (0, "theirs")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".mine.part", "live.mp4", "other.png"]


def test_many_writers_in_one_folder_lose_nothing(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: write(tmp_path / str(number % 50), str(number % 50)), range(200)))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {str(n): str(n) for n in range(50)}


def test_where_there_are_no_locks_no_draft_is_taken_for_abandoned(tmp_path, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with staged(tmp_path / "a") as draft:
        draft.write_text("a")
        write(tmp_path / "b", "b")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
