import pytest

from deepvque.datasets.catalogue import read_catalogue
from deepvque.errors import InputError
from deepvque.training.datasets import load_dataset

MANIFEST_ENTRY = "lab:\n  scale: mos\n  manifest: m.csv\n"
LAYOUT_ENTRY = "lab:\n  scale: mos\n  scores: {file: s.txt, columns: [name, score]}\n"


def save(folder, text):
    path = folder / "own.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_every_shipped_entry_gives_its_source_credit_and_terms():
    entries = read_catalogue()
    assert len(entries) == 8
    assert all(entry.url.startswith("http") and entry.credit and entry.terms for entry in entries.values())


def test_an_own_entry_picks_a_score_column_its_direction_and_its_root(tmp_path):
    (tmp_path / "data/2024").mkdir(parents=True)
    (tmp_path / "data/2024/m.csv").write_text("reference,distorted,mos,dmos\nr.mp4,d.mp4,3,4.5")
    for name in ["r.mp4", "d.mp4"]:
        (tmp_path / "data/2024" / name).write_bytes(b"clip")
    text = "\ufeff2024:\r\n  scale: DMOS\r\n  higher_is_better: yes\r\n  root: data\\2024\r\n  manifest: m.csv\r\n"
    dataset = load_dataset("2024", catalogue=save(tmp_path, text))
    assert (dataset.scale, dataset.higher_is_better, dataset.items[0].human_score) == ("dmos", True, 4.5)


def test_an_own_layout_with_a_header_and_folders(tmp_path):
    text = """
lab:
  scale: mos
  scores: {file: votes.csv, columns: {name: Clip Name, score: Mean}}
  names: '(?P<content>[a-z]+)_(?P<step>q\\d+)'
  distorted: '{step}/{content}.mp4'
  reference: 'source/{content}.mp4'
  rules: {match: q0, skip: true}
"""
    (tmp_path / "votes.csv").write_text("Clip name;Mean\npark_q0;5\npark_q30;3,5\n")
    for folder in ["source", "q30"]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "park.mp4").write_text(folder)
    (item,) = load_dataset("lab", root=tmp_path, catalogue=save(tmp_path, text)).items
    assert (item.reference, item.distorted) == (tmp_path / "source/park.mp4", tmp_path / "q30/park.mp4")
    assert (item.content, item.human_score, item.origin) == ("park", 3.5, "votes.csv line 3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "own.yaml is empty"),
        ("- lab", "line 1: the file must consist of 'key: value' pairs"),
        ("lab:\n\tscale: mos", "line 2: not valid YAML"),
        ("lab:\n  title: é".encode("cp1252"), "not UTF-8"),
        ("lab:\n  manifest: m.csv", "lab lacks scale"),
        ("lab:\n  scale: mos", "lab lacks manifest or scores"),
        ("lab:\n  scale: jod\n  manifest: m.csv", "line 2: scale .*neither mos nor dmos"),
        (MANIFEST_ENTRY * 2, "line 4: 'lab' appears more than once"),
        (MANIFEST_ENTRY + "  titel: x", "line 4: 'titel' is not a field of lab; use title"),
        (MANIFEST_ENTRY + "  reference: x", "line 4: reference cannot be combined with manifest"),
        (MANIFEST_ENTRY + "  options: {size: big}", "line 4: size .*'big'"),
        (MANIFEST_ENTRY + "  options: {fps: 0}", "line 4: fps .*'0'"),
        (MANIFEST_ENTRY + "  options: {pix_fmt: i421}", "line 4: pix_fmt .*'i421'"),
        (MANIFEST_ENTRY + "  higher_is_better: maybe", "neither true nor false"),
        (LAYOUT_ENTRY + "  names: '(a'", "line 4: names is not valid"),
        (LAYOUT_ENTRY + "  reference: {name}", "line 4: reference must be text; put quotes"),
        (LAYOUT_ENTRY + "  reference: '{scene}.mp4'", "line 4: .*{scene} is neither"),
        (LAYOUT_ENTRY + "  rules:\n  - {match: a}\n  - {skip: true}", "line 6: rules lacks match"),
        (LAYOUT_ENTRY + "  rules:\n  - match: a\n    fsp: 25", "line 6: 'fsp' is not a field of rules; use fps"),
        (MANIFEST_ENTRY + "  option:\n    fps: 25", "line 4: 'option' is not a field of lab; use options"),
        (LAYOUT_ENTRY + "  rules: [a]", "line 4: rules must consist of 'key: value' pairs"),
        (MANIFEST_ENTRY + "  options: {title: x}", "line 4: 'title' is not a field of options; use size"),
        (LAYOUT_ENTRY.replace("score]", "score, name]"), "line 3: .*columns has the same name twice$"),
        (LAYOUT_ENTRY.replace("[name, score]", "{name: a, mos: b}"), "line 3: .*name, score and frames$"),
        (LAYOUT_ENTRY + "  videos: many", "not a whole number"),
        (LAYOUT_ENTRY.replace("score]", "mos]"), "line 3: scores must have exactly one score column"),
    ],
)
def test_a_bad_entry_is_named_by_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_catalogue(save(tmp_path, text))


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}]\n" for at in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lab: " + "[" * 100_000, "line 1: nested more than 20 levels"),
        ("".join(" " * depth + "a:\n" for depth in range(1000)), "line 21: nested more than 20 levels"),
        (ALIAS_BOMB, "with its aliases written out"),
        ("lab: &lab [*lab]", "line 1: with its aliases written out"),
        ("#" * 1_000_001, "longer than 1,000,000 characters"),
        (LAYOUT_ENTRY + "  names: " + "(" * 5000, "line 4: names is not valid"),
        (LAYOUT_ENTRY + "  names: a{99999999999999999999}", "line 4: names is not valid"),
        (LAYOUT_ENTRY + "  reference: '{name:{width}}'", "line 4: reference is not valid"),
    ],
    ids=["brackets", "indents", "aliases", "loop", "long", "groups", "repeats", "template"],
)
def test_a_catalogue_without_bounds_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_catalogue(save(tmp_path, text))


def test_entries_can_share_a_part_through_an_alias(tmp_path):
    text = MANIFEST_ENTRY + "  options: &raw {fps: 50}\n" + MANIFEST_ENTRY.replace("lab", "other") + "  options: *raw"
    assert read_catalogue(save(tmp_path, text))["other"].options.given() == {"fps": 50}
