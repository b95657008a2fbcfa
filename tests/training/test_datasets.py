"""The shipped layouts, on score files of their formats and on the real ones, with generated videos."""

import shutil
from collections import Counter

import pytest
import yaml
from click.testing import CliRunner
from scipy.io import loadmat, savemat

from deepvque import resources
from deepvque.cli.datasets import datasets
from deepvque.errors import InputError
from deepvque.training.datasets import list_videos, load_dataset


def write_raw(folder, names, width, height, frames=1):
    """Blank 4:2:0 videos of the true size. They are sparse files, so they take no time or space."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        with (folder / name).open("wb") as file:
            file.truncate(frames * width * height * 3 // 2)


def first_words(path):
    return [line.split()[0] for line in path.read_text().splitlines()]


def summary(item):
    return (item.reference.name, item.distorted.name, item.human_score, item.distortion, item.options["fps"])


@pytest.fixture
def real(shared_data, tmp_path):
    return lambda database: shutil.copytree(shared_data / "layouts" / database, tmp_path / database)


@pytest.fixture
def any_count(tmp_path_factory):
    """The shipped catalogue without its row counts, so that a few rows stand for a database."""
    entries = yaml.safe_load(resources.DATASETS.read_text(encoding="utf-8"))
    for entry in entries.values():
        entry.pop("videos", None)
    path = tmp_path_factory.mktemp("catalogue") / "any_count.yaml"
    path.write_text(yaml.safe_dump(entries))
    return path


@pytest.fixture
def small_live(tmp_path):
    (tmp_path / "live_video_quality_seqs.txt").write_bytes(b"pa2_25fps.yuv\r\npa12_25fps.yuv\r\nsh16_50fps.yuv\r\n")
    (tmp_path / "live_video_quality_data.txt").write_bytes(b"40.5\t9.1\r\n50.25\t8\r\n60.125\t7.5\r\n")
    names = ["pa1_25fps.yuv", "sh1_50fps.yuv", *first_words(tmp_path / "live_video_quality_seqs.txt")]
    write_raw(tmp_path / "videos", names, 768, 432, frames=2)
    return tmp_path


def test_live_vqa(small_live, any_count):
    dataset = load_dataset("live_vqa", root=small_live, catalogue=any_count)
    assert [summary(item) for item in dataset.items] == [
        ("pa1_25fps.yuv", "pa2_25fps.yuv", 40.5, "wireless", 25),
        ("pa1_25fps.yuv", "pa12_25fps.yuv", 50.25, "h264", 25),
        ("sh1_50fps.yuv", "sh16_50fps.yuv", 60.125, "mpeg2", 50),
    ]
    assert (dataset.scale, dataset.higher_is_better) == ("dmos", False)


def test_live_mobile_drops_freezes_with_their_scores(tmp_path, any_count):
    savemat(tmp_path / "names.mat", {"dist_names": ["fc_r1", "fc_f1", "fc_fr4", "fc_t124"]})
    savemat(tmp_path / "dmos_final.mat", {"dmos_mobile": [1.125, 2, 3, 0.5], "dmos_tablet": [9, 9]})
    write_raw(tmp_path / "videos", ["fc_org.yuv", "fc_r1.yuv", "fc_t124.yuv"], 1280, 720)
    assert [summary(item) for item in load_dataset("live_mobile", root=tmp_path, catalogue=any_count).items] == [
        ("fc_org.yuv", "fc_r1.yuv", 1.125, "compression", 30),
        ("fc_org.yuv", "fc_t124.yuv", 0.5, "temporal_dynamics", 30),
    ]
    (tmp_path / "names.mat").write_text("<html>Log in</html>")
    with pytest.raises(InputError, match=r"names\.mat is not a readable MATLAB file"):
        load_dataset("live_mobile", root=tmp_path)


def test_epfl_polimi_has_two_sizes_and_known_lengths(tmp_path, any_count):
    (tmp_path / "video_file_names.txt").write_text("news_plr0.1_7.yuv 352 288 3\nPARKJOY_plr3_4_7.yuv 704 576 2\n")
    (tmp_path / "subjective_scores.txt").write_text("0.5\n2.125\n")
    write_raw(tmp_path / "decoded/CIF", ["news.yuv", "news_plr0.1_7.yuv"], 352, 288, frames=3)
    write_raw(tmp_path / "decoded/4CIF", ["PARKJOY.yuv", "PARKJOY_plr3_4_7.yuv"], 704, 576, frames=2)
    items = load_dataset("epfl_polimi", root=tmp_path, catalogue=any_count).items
    assert [(*summary(item), item.options["size"]) for item in items] == [
        ("news.yuv", "news_plr0.1_7.yuv", 0.5, "packet_loss", 30, (352, 288)),
        ("PARKJOY.yuv", "PARKJOY_plr3_4_7.yuv", 2.125, "packet_loss", 25, (704, 576)),
    ]
    write_raw(tmp_path / "decoded/CIF", ["news_plr0.1_7.yuv"], 352, 288, frames=2)
    with pytest.raises(InputError, match="are 2 frames of 352x288 yuv420p, not 3"):
        load_dataset("epfl_polimi", root=tmp_path, catalogue=any_count)


def test_csiq_video_whatever_the_case_of_its_files(tmp_path, any_count):
    (tmp_path / "video_subj_ratings.txt").write_text("Flowervase_832x480_dst_14.yuv\t33.5\t9.25\n")
    write_raw(tmp_path, ["flowervase_832x480_ref.yuv", "flowervase_832x480_dst_14.yuv"], 832, 480)
    (item,) = load_dataset("csiq_video", root=tmp_path, catalogue=any_count).items
    assert summary(item) == ("flowervase_832x480_ref.yuv", "flowervase_832x480_dst_14.yuv", 33.5, "white_noise", 30)


def test_konvid_under_either_naming(tmp_path, any_count):
    (tmp_path / "KoNViD_1k_mos.csv").write_text('"flickr_id","mos"\n"12","4.5"\n"123","2.5"\n')
    videos = [tmp_path / "123_cut_centercrop_960x540_8s.mp4", tmp_path / "12.mp4"]
    videos[0].write_bytes(b"clip")
    with pytest.raises(InputError, match=r"line 2: .*12\.mp4 is missing"):
        list_videos("konvid_1k", root=tmp_path, catalogue=any_count)
    videos[1].write_bytes(b"clip")
    assert list_videos("konvid_1k", root=tmp_path, catalogue=any_count) == sorted(videos)
    with pytest.raises(InputError, match="pretraining only"):
        load_dataset("konvid_1k", root=tmp_path)


def test_score_files_that_are_missing_short_or_out_of_step(small_live):
    with pytest.raises(InputError, match="lists 3 videos to use, where 150 are expected"):
        load_dataset("live_vqa", root=small_live)
    (small_live / "live_video_quality_data.txt").write_text("40.5\t9.1\n")
    with pytest.raises(InputError, match=r"seqs\.txt has 3 but live_video_quality_data\.txt has 1"):
        load_dataset("live_vqa", root=small_live)
    with pytest.raises(InputError, match=r"live_video_quality_seqs\.txt is missing"):
        load_dataset("live_vqa", root=small_live / "videos")
    with pytest.raises(InputError, match=r"--root \(get it from http"):
        load_dataset("live_vqa")


def test_two_files_of_one_name_must_be_copies(small_live, any_count):
    write_raw(small_live / "again", ["pa2_25fps.yuv"], 768, 432, frames=2)
    assert len(load_dataset("live_vqa", root=small_live, catalogue=any_count).items) == 3
    write_raw(small_live / "again", ["pa2_25fps.yuv"], 768, 432, frames=1)
    with pytest.raises(InputError, match=r"line 1: pa2_25fps\.yuv could be .*again.* or .*videos"):
        load_dataset("live_vqa", root=small_live, catalogue=any_count)


def test_the_command_lists_and_describes():
    assert "konvid_1k    MOS    no" in CliRunner().invoke(datasets).output
    described = CliRunner().invoke(datasets, ["live_vqa"]).output
    for fact in ["Seshadrinathan", "DMOS, higher is worse", "size 768x432", "fps by video", "Unverified"]:
        assert fact in described


def test_the_command_checks_a_download(small_live, any_count):
    arguments = ["live_vqa", "--root", str(small_live), "--catalogue", str(any_count)]
    assert CliRunner().invoke(datasets, arguments).output.startswith("live_vqa is complete: 3 rated pairs of 2 ")
    (small_live / "videos/pa1_25fps.yuv").unlink()
    (small_live / "videos/sh16_50fps.yuv").write_bytes(bytes(1000))
    result = CliRunner().invoke(datasets, arguments)
    missing, wrong_size = result.stdout.splitlines()
    assert missing.endswith("pa1_25fps.yuv is missing")
    assert "sh16_50fps.yuv has the wrong size: 1000 bytes" in wrong_size
    assert result.exit_code != 0


def check_real(dataset, *, contents, score_range, distortions):
    scores = [item.human_score for item in dataset.items]
    assert len({item.content for item in dataset.items}) == contents
    assert (min(scores), max(scores)) == pytest.approx(score_range, abs=0.01)
    assert Counter(item.distortion for item in dataset.items) == distortions
    return {item.distorted.name: item for item in dataset.items}


def test_real_live_vqa_scores(real):
    root = real("live_vqa")
    names = first_words(root / "live_video_quality_seqs.txt")
    write_raw(root / "videos", [*names, *{f"{name[:2]}1{name[-10:]}" for name in names}], 768, 432)
    distortions = {"wireless": 40, "ip": 30, "h264": 40, "mpeg2": 40}
    items = check_real(
        load_dataset("live_vqa", root=root), contents=10, score_range=(30.94, 81.16), distortions=distortions
    )
    assert items["pa3_25fps.yuv"].human_score == 70.1054
    assert {item.content for item in items.values() if item.options["fps"] == 50} == {"sh", "mc", "pr"}


def test_real_live_mobile_scores(real):
    root = real("live_mobile")
    names = loadmat(root / "names.mat", simplify_cells=True)
    stems = [*names["dist_names"], *(f"{content}_org" for content in names["org_names"])]
    write_raw(root / "videos", [f"{stem}.yuv" for stem in stems], 1280, 720)
    items = load_dataset("live_mobile", root=root).items
    published = dict(zip(names["dist_names"], loadmat(root / "dmos_final.mat")["dmos_mobile"].ravel(), strict=True))
    assert all(item.human_score == published[item.distorted.stem] for item in items)
    distortions = {"compression": 40, "rate_adaptation": 30, "temporal_dynamics": 50, "wireless": 40}
    assert Counter(item.distortion for item in items) == distortions


def test_real_epfl_polimi_scores(real):
    root = real("epfl_polimi")
    for name, *numbers in map(str.split, (root / "video_file_names.txt").read_text().splitlines()):
        write_raw(root / "online_DB/decoded" / numbers[0], [name, f"{name.split('_')[0]}.yuv"], *map(int, numbers))
    dataset = load_dataset("epfl_polimi", root=root)
    items = check_real(dataset, contents=12, score_range=(0, 4.5), distortions={"packet_loss": 144})
    assert items["foreman_plr0.1_5462.yuv"].human_score < items["foreman_plr3_3652.yuv"].human_score
    assert not dataset.higher_is_better
    assert Counter(item.options["size"] for item in dataset.items) == {(352, 288): 72, (704, 576): 72}


def test_real_csiq_scores(real):
    root = real("csiq")
    names = first_words(root / "csiq_dmos.txt")
    write_raw(root, [*names, *{f"{name.split('_')[0]}_832x480_ref.yuv" for name in names}], 832, 480)
    distortions = dict.fromkeys(["h264", "packet_loss", "mjpeg", "wavelet", "white_noise", "hevc"], 36)
    items = check_real(
        load_dataset("csiq_video", root=root), contents=12, score_range=(14.48, 82.8), distortions=distortions
    )
    assert Counter(item.options["fps"] for item in items.values()) == {24: 54, 25: 18, 30: 54, 50: 54, 60: 36}


@pytest.mark.parametrize("absent", ["KoNViD_1k_mos.csv", "KoNViD_1k_attributes.csv"])
def test_real_konvid_scores(real, absent):
    root = real("konvid_1k")
    videos = [root / line.split(",")[2] for line in (root / "KoNViD_1k_attributes.csv").read_text().splitlines()[1:]]
    for video in videos:
        video.write_bytes(b"clip")
    (root / absent).unlink()
    assert list_videos("konvid_1k", root=root) == sorted(videos)
