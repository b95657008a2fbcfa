import os

import msgspec
import pytest

from deepvque.jobs.cache import Cache, Measured, read_entry, write_entry

MEASURED = Measured({"ms_ssim": 0.0123, "vmaf": None}, ("it is short",))


@pytest.fixture
def entry(tmp_path):
    write_entry(tmp_path / "entry.json", MEASURED)
    assert read_entry(tmp_path / "entry.json", Measured) == MEASURED
    return tmp_path / "entry.json"


def test_every_flipped_bit_is_a_miss(entry):
    whole = entry.read_bytes()
    for bit in range(8 * len(whole)):
        content = bytearray(whole)
        content[bit // 8] ^= 1 << bit % 8
        entry.write_bytes(content)
        assert read_entry(entry, Measured) is None


def test_another_pair_s_entry_is_a_miss(entry):
    assert read_entry(entry.rename(entry.with_stem("other")), Measured) is None


@pytest.mark.parametrize("content", [msgspec.json.encode(MEASURED), b'{"value":' + b"[" * 100_000], ids=["old", "deep"])
def test_an_entry_without_a_checksum_is_a_miss(entry, content):
    entry.write_bytes(content)
    assert read_entry(entry, Measured) is None


def test_a_changed_segment_gives_its_playlist_another_entry(tmp_path):
    (tmp_path / "a.ts").write_text("a segment")
    (tmp_path / "a.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n")
    before = Cache(tmp_path).entry("test", [tmp_path / "a.m3u8"], {})
    assert Cache(tmp_path).entry("test", [tmp_path / "a.m3u8"], {}) == before
    os.utime(tmp_path / "a.ts", (0, 0))
    assert Cache(tmp_path).entry("test", [tmp_path / "a.m3u8"], {}) != before
