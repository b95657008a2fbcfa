import pytest

from tests.clips import add_noise, moving_frames, write_picture


@pytest.fixture
def pictures(tmp_path):
    """`pictures(n)` writes a manifest of n pairs of pictures, whose references alternate among three."""

    def write(count):
        rows = ["note,reference,distorted"]
        sources = [moving_frames(1, 64, 48, seed=seed)[0] for seed in range(3)]
        for number, source in enumerate(sources):
            write_picture(tmp_path / f"source{number}.png", source)
        for row in range(count):
            write_picture(tmp_path / f"{row}.png", add_noise(sources[row % 3], 2 + row % 20, seed=row))
            rows.append(f"n{row},source{row % 3}.png,{row}.png")
        (tmp_path / "manifest.csv").write_text("\n".join(rows) + "\n")
        return tmp_path / "manifest.csv"

    return write
