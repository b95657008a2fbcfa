import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque.errors import InputError
from deepvque.training.datasets import Item, list_videos, load_dataset
from deepvque.video import read_pictures
from tests.clips import ffmpeg

RAW_FRAME_BYTES = 16 * 8 * 3 // 2


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Loading never opens a video, so only the names and sizes of these matter."""
    folder = tmp_path_factory.mktemp("study")
    sizes = dict.fromkeys(["a.mp4", "b.mp4", "other/a.mp4", "enc/a1.mp4", "enc/a2.mp4", "enc/b1.mp4"], 1)
    sizes |= {"r.yuv": 4 * RAW_FRAME_BYTES, "r1.yuv": 4 * RAW_FRAME_BYTES, "short.yuv": 2 * RAW_FRAME_BYTES}
    for name, size in (sizes | {"cut.yuv": 480, "empty.mp4": 0}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(bytes(size))
    return folder


def load(study, *lines):
    (study / "manifest.csv").write_text("\n".join(lines), encoding="utf-8")
    return load_dataset(study / "manifest.csv")


def test_a_manifest_saved_by_a_german_excel(study):
    dataset = load(
        study, "\ufeffTest 1;;;", "Reference;Distorted;DMOS;Distortion", ";;;", r"a.mp4;.\enc\a1.mp4;31,5;x264"
    )
    assert dataset.items == (
        Item(study / "a.mp4", study / "enc/a1.mp4", 31.5, "a.mp4", "x264", {}, "manifest.csv line 4"),
    )
    assert (dataset.name, dataset.scale, dataset.higher_is_better) == (study.name, "dmos", False)
    assert load_dataset(study) == dataset


def test_root_replaces_the_manifests_folder(study, tmp_path):
    (tmp_path / "lab.csv").write_text("reference,distorted,mos\na.mp4,enc/a1.mp4,4")
    dataset = load_dataset(tmp_path / "lab.csv", root=study)
    assert (dataset.name, dataset.higher_is_better, dataset.items[0].reference) == ("lab", True, study / "a.mp4")


def test_content_follows_the_reference_file_not_its_spelling(study):
    rows = ["a.mp4,enc/a1.mp4,1", "enc/../a.mp4,enc/a2.mp4,2", "other/a.mp4,enc/b1.mp4,3"]
    items = load(study, "reference,distorted,mos", *rows).items
    assert [item.content for item in items] == ["a.mp4", "a.mp4", "other/a.mp4"]


def test_a_content_named_once_or_in_another_case_is_one_content(study):
    rows = ["a.mp4,enc/a1.mp4,1,", "a.mp4,enc/a2.mp4,2,Park", "b.mp4,enc/b1.mp4,3,park"]
    assert {item.content for item in load(study, "reference,distorted,mos,content", *rows).items} == {"Park"}


def test_accents_typed_on_a_mac_and_labels_in_another_case(study):
    (study / "caf\u00e9.mp4").write_bytes(b"clip")
    rows = ["caf\u00e9.mp4,enc/a1.mp4,1,caf\u00e9,HEVC", "cafe\u0301.mp4,enc/a2.mp4,2,cafe\u0301,hevc"]
    items = load(study, "reference,distorted,mos,content,distortion", *rows).items
    assert [(item.content, item.distortion) for item in items] == [("caf\u00e9", "HEVC")] * 2


def test_reading_options_apply_to_raw_rows_only(study):
    raw, encoded = load(
        study,
        "reference;distorted;mos;size;Pix Fmt;fps;shortest",
        "r.yuv;short.yuv;1;16 X 8;YUV420P10LE;29,97;TRUE",
        "a.mp4;enc/a1.mp4;2;12 MB;;10;",
    ).items
    assert raw.options == {"size": (16, 8), "pix_fmt": "yuv420p10le", "fps": 29.97, "shortest": True}
    assert encoded.options == {}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mp4,gone.mp4,3,,", "gone.mp4 is missing"),
        (r"a.mp4,D:\test\a2.mp4,3,,", "a2.mp4 is on a Windows drive"),
        ("a.mp4,empty.mp4,3,,", "empty.mp4 is empty"),
        ("a.mp4,enc,3,,", "enc is not a file"),
        ("a.mp4,,3,,", "distorted is empty"),
        ("a.mp4,enc/a2.mp4,,,", "mos is empty"),
        ("a.mp4,enc/a2.mp4,#N/A,,", "mos '#N/A' is not a number"),
        ("a.mp4,enc/a2.mp4,3,5,,", "6 cells under 5 columns"),
        ("a.mp4,./enc/a1.mp4,3,,", "repeats the pair of manifest.csv line 2"),
        ("a.mp4,enc/a2.mp4,3,lake,", "content 'lake' here and 'park' in manifest.csv line 2"),
        ("a.mp4,r1.yuv,3,,", "r1.yuv .*size"),
        ("r.yuv,r1.yuv,3,,720p", "size .*'720p'"),
        ("r.yuv,cut.yuv,3,,16x8", "480 bytes are not a whole number of frames of 16x8 yuv420p"),
        ("r.yuv,short.yuv,3,,16x8", "short.yuv has 384 bytes, but its reference r.yuv has 768"),
    ],
)
def test_a_bad_row_is_named_by_its_line(study, row, cause):
    with pytest.raises(InputError, match=f"^manifest.csv line 3: .*{cause}"):
        load(study, "reference,distorted,mos,content,size", "a.mp4,enc/a1.mp4,4,park,", row)


@given(st.sets(st.integers(2, 30), min_size=1))
def test_one_line_locates_every_bad_row(study, bad_lines):
    rows = ["a.mp4,enc/a1.mp4,?" if line in bad_lines else "" for line in range(2, 31)]
    with pytest.raises(InputError) as caught:
        load(study, "reference,distorted,mos", *rows)
    spelled_out, _, ranges = str(caught.value).partition("on lines ")
    bounds = [[int(end) for end in part.split("-")] for part in ranges.split(", ") if part]
    located = {
        line for line in range(31) if f"line {line}:" in spelled_out or any(b[0] <= line <= b[-1] for b in bounds)
    }
    assert located == bad_lines
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("reference,distorted,mos,dmos", "line 1: needs one score column.*has both"),
        ("reference,distorted,rating", "has neither"),
        ("source,distorted,mos", "no reference column"),
        ("reference,distorted,mos", "no rows"),
    ],
)
def test_a_bad_header(study, header, message):
    with pytest.raises(InputError, match=message):
        load(study, header)


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p10le", "yuv444p", "nv12", "gray", "rgb24"])
def test_raw_files_of_an_odd_size_from_ffmpeg_have_the_expected_length(study, pix_fmt):
    ffmpeg("-f", "lavfi", "-i", "testsrc=size=33x17", "-frames:v", 2, "-pix_fmt", pix_fmt, study / "odd.yuv")
    (item,) = load(study, "reference,distorted,mos,size,pix_fmt", f"odd.yuv,odd.yuv,5,33x17,{pix_fmt}").items
    assert len(list(read_pictures(item.distorted, **item.options))) == 2


def test_an_unknown_name_gets_the_known_ones():
    with pytest.raises(InputError, match="live is neither a manifest nor one of the datasets live_vqa, live_mobile"):
        load_dataset("live")
    with pytest.raises(InputError, match=r"^live\.csv does not exist"):
        load_dataset("live.csv")


def test_the_real_inrs_manifest(shared_data):
    dataset = load_dataset("inrs", root=shared_data / "inrs")
    assert (len(dataset.items), dataset.items[0].human_score) == (40, 2.3929)
    assert all(item.options == {"shortest": True} for item in dataset.items)
    assert "Demirbilek" in dataset.credit


def test_videos_in_a_folder_are_found_at_any_depth_and_once(tmp_path):
    for name in ["b.MP4", "a/z.webm", "a/._z.webm", ".cache/x.mp4", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert list_videos(tmp_path) == [tmp_path / "a/z.webm", tmp_path / "b.MP4"]


def test_nothing_to_pretrain_on(tmp_path):
    with pytest.raises(InputError, match="has no videos"):
        list_videos(tmp_path)
    with pytest.raises(InputError, match=r"neither a folder nor a dataset to pretrain on \(konvid_1k\)"):
        list_videos("live_vqa")


def test_numbered_pictures_are_a_video(tmp_path):
    for name in ["source/0001.png", "source/0002.png", "encodes/a_1.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a picture")
    (item,) = load(tmp_path, "reference,distorted,mos", "source,encodes/a_%d.png,4").items
    assert (item.reference, item.distorted) == (tmp_path / "source", tmp_path / "encodes/a_%d.png")
    with pytest.raises(InputError, match=r"line 2: .*b_%d.png is not a file, and holds no numbered pictures"):
        load(tmp_path, "reference,distorted,mos", "source,encodes/b_%d.png,4")
