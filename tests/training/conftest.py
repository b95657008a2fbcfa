import numpy as np
import pytest

from tests.clips import add_noise, moving_frames, write_picture


@pytest.fixture(autouse=True)
def user_cache(tmp_path, monkeypatch):
    """In place of the real one."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "user cache")
    return tmp_path / "user cache"


@pytest.fixture(scope="session")
def rated_pictures(tmp_path_factory):
    """A folder with a manifest of five contents, each with three strengths of two distortions, in DMOS."""
    folder, random = tmp_path_factory.mktemp("rated"), np.random.default_rng(0)
    rows = ["reference,distorted,dmos,content,distortion"]
    for content in range(5):
        (source,) = moving_frames(1, 64, 48, seed=content)
        write_picture(folder / f"{content}.png", source)
        for level in (1, 2, 3):
            step = 4 * 2**level
            damaged = {"noise": add_noise(source, step / 3.5), "steps": source // step * step + step // 2}
            for kind, picture in damaged.items():
                name = write_picture(folder / f"{content}_{kind}{level}.png", picture).name
                rows.append(f"{content}.png,{name},{random.normal(25 * level, 2):.2f},scene{content},{kind}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder
