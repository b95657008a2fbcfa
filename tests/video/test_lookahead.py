"""Frames that are read early come back unchanged, and a plain pair pays little for alignment."""

import subprocess
import sys
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque.errors import InputError
from deepvque.video import Picture, Plane
from deepvque.video.align import lookahead
from deepvque.video.align.store import FrameStore
from tests.video.pairs import one_for_one, read_pair


def picture(key):
    """Keys differ in size and depth too."""
    samples = np.random.default_rng(key).integers(0, 256, (3, 16, 16 + key % 2))
    return Picture(*(Plane(each.astype(np.uint16 if key % 3 else np.uint8), 16) for each in samples))


@given(steps=st.lists(st.tuples(st.integers(0, 7), st.booleans()), max_size=40), memory_bytes=st.integers(0, 4000))
def test_a_frame_stays_until_it_is_discarded_as_often_as_it_was_put(steps, memory_bytes):
    store = FrameStore(memory_bytes, least_frames=0)
    held = []
    for key, discards in steps:
        if discards and key in held:
            store.discard(key)
            held.remove(key)
        else:
            store.put(key, picture(key))
            held.append(key)
        assert all(store.get(each).equals(picture(each)) for each in held)
    for key in held:
        store.discard(key)
    assert store.bytes_on_disk == 0
    store.close()


def test_a_plain_pair_needs_no_disk_however_large_its_frames(clip, encode, tmp_path, monkeypatch):
    monkeypatch.setattr(lookahead, "MEMORY_BYTES", 0)
    with monkeypatch.context() as patch:  # pytest needs its temporary files back
        patch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
        assert read_pair(clip, encode).indices == one_for_one(100)
        with pytest.raises(InputError, match=r"needs room in .*missing.*set TMPDIR"):
            read_pair(clip, encode, fields="single")


def test_a_plain_pair_imports_no_search_and_no_trial(clip, encode):
    code = (
        "import sys; from deepvque.video import PairedVideos\n"
        "with PairedVideos(*sys.argv[1:]) as pairs: list(pairs)\n"
        "print(*(name.split('.')[-1] for name in sys.modules if '.align.' in name))"
    )
    imported = subprocess.check_output([sys.executable, "-c", code, clip, encode], text=True).split()
    assert "quick_check" in imported
    assert not {"search", "registration", "proof", "trial"} & set(imported)
