import errno

import pytest

from deepvque.files import staged


def test_a_full_disk_names_the_output_and_leaves_nothing(tmp_path):
    def fill(draft):
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=r"a\.json"), staged(tmp_path / "a.json") as draft:
        fill(draft)
    assert not list(tmp_path.iterdir())
