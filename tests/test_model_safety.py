"""A stored model is whole or refused, whatever happens to its files."""

import hashlib
import json
import resource
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from deepvque import ModelError, load_model, resources
from deepvque.model import save_model

DEFAULT, PAPER = load_model("default"), load_model("paper")
FILES = ["model.json", "weights.safetensors"]


@pytest.fixture
def folder(tmp_path):
    return copy_of("default", tmp_path / "copy")


def copy_of(name, folder):
    return shutil.copytree(resources.MODELS / name, folder, ignore=shutil.ignore_patterns("*.md"))


def edit(folder, change, **layout):
    description = json.loads((folder / "model.json").read_bytes())
    change(description)
    (folder / "model.json").write_text(json.dumps(description, **layout))


def without_checksums(folder):
    text = (folder / "model.json").read_bytes()
    (folder / "model.json").write_bytes(text[: text.index(b',\n  "checksums"')] + b"\n}\n")
    return folder


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    ("name", "model_hash", "files_hash"),
    [("default-0.1", "3ff7204126401660", "5ef185153063f094"), ("paper", "5bd327a1d150d66a", "8def6c183f3cd7c5")],
)
def test_the_first_releases_folders_open_whole(name, model_hash, files_hash, tmp_path):
    folder = without_checksums(copy_of(name, tmp_path / name))
    assert hashlib.sha256(b"".join((folder / file).read_bytes() for file in FILES)).hexdigest()[:16] == files_hash
    assert load_model(folder).hash == load_model(name).hash == model_hash
    assert load_model(folder).description == load_model(name).description


@settings(max_examples=150)
@given(st.sampled_from(FILES), st.integers(0, 2**32))
def test_a_flipped_bit_is_refused_or_changes_no_score(tmp_path_factory, name, seed):
    folder, random = copy_of("default", tmp_path_factory.mktemp("flip") / "copy"), np.random.default_rng(seed)
    content = bytearray((folder / name).read_bytes())
    content[random.integers(len(content))] ^= 1 << random.integers(8)
    (folder / name).write_bytes(content)
    with suppress(ModelError):
        assert (load_model(folder).hash, name) == (DEFAULT.hash, "model.json")


def test_a_changed_number_names_its_file_and_the_way_to_keep_it(folder):
    edit(folder, lambda description: description["regressor"].update(steepness=2))
    with pytest.raises(ModelError, match=r'model\.json does not match its checksum.*remove "checksums"'):
        load_model(folder)
    weights = DEFAULT.weights | {"luma.encoder.0.bias": DEFAULT.weights["luma.encoder.0.bias"] + 1}
    safetensors.numpy.save_file(weights, folder / "weights.safetensors")
    with pytest.raises(ModelError, match=r"weights\.safetensors does not match"):
        load_model(folder)
    edit(folder, lambda description: description.pop("checksums"))
    assert load_model(folder).description.regressor.steepness == 2


def test_the_name_the_notes_and_the_layout_may_be_changed(folder):
    edit(folder, lambda d: d["regressor"].update(best=100, worst=0))
    edit(folder, lambda d: d.update(name="mine", training={"note": "checked"}), indent="\t", sort_keys=True)
    assert (load_model(folder).hash, load_model(folder).description.name) == (DEFAULT.hash, "mine")


@pytest.mark.parametrize("depth", [400, 100_000])
def test_deep_nesting_is_one_line(folder, depth):
    text = (folder / "model.json").read_text()
    (folder / "model.json").write_text(text.replace('"training": {', f'"training": {{"a": {"[" * depth}{"]" * depth},'))
    with pytest.raises(ModelError, match="nested too deeply"):
        load_model(folder)


@pytest.mark.parametrize("prepare", [without_checksums, lambda folder: folder])
def test_a_kill_at_any_line_leaves_the_old_model_or_the_new(folder, tmp_path, prepare):
    """What a kill would leave is what lies on the disk at that line."""
    left = {}

    def copy_new_states(frame, event, argument):
        if frame.f_globals["__name__"] not in ("deepvque.files", "deepvque.model.store"):
            return None
        state = tuple((path, path.stat().st_size) for path in sorted(folder.rglob("*")))
        if state not in left:
            left[state] = shutil.copytree(folder, tmp_path / str(len(left)))
        return copy_new_states

    prepare(folder)
    tracer = sys.gettrace()
    sys.settrace(copy_new_states)
    try:
        save_model(PAPER, folder)
    finally:
        sys.settrace(tracer)
    assert {load_model(copy).hash for copy in left.values()} == {DEFAULT.hash, PAPER.hash}
    for copy in left.values():
        save_model(DEFAULT, copy)
        assert (names_in(copy), load_model(copy).hash) == (FILES, DEFAULT.hash)


def test_a_full_disk_leaves_the_old_model(folder):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"weights\.safetensors'"):
            save_model(PAPER, folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (names_in(folder), load_model(folder).hash) == (FILES, DEFAULT.hash)


def test_saves_and_loads_at_the_same_time_see_whole_models(folder):
    def save_and_load(model):
        save_model(model, folder)
        return load_model(folder).hash

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, [DEFAULT, PAPER] * 10)) <= {DEFAULT.hash, PAPER.hash}
    assert names_in(folder) == FILES


def test_replacing_links_spares_the_model_that_they_lead_to(folder, tmp_path):
    (links := tmp_path / "links").mkdir()
    for name in FILES:
        (links / name).symlink_to(folder / name)
    save_model(PAPER, links)
    assert (load_model(folder).hash, load_model(links).hash) == (DEFAULT.hash, PAPER.hash)
