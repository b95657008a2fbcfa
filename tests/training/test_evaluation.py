import json
import shutil
from dataclasses import replace

import pytest

from deepvque import score
from deepvque.scoring import measuring
from deepvque.stats.significance import Difference
from deepvque.training.datasets import load_dataset
from deepvque.training.evaluation import MetricAgreement, evaluate
from deepvque.training.evaluation_page import evaluation_page
from deepvque.training.extraction import Extraction
from deepvque.training.train import train
from deepvque.training.verdict import verdict


def test_models_beside_peers(command, rated_pictures, tmp_path, monkeypatch):
    train(load_dataset(rated_pictures), f"{tmp_path}/psnr", encoder="paper", splits=1, extraction=Extraction(threads=1))
    options = "evaluate", rated_pictures, "--model", "paper", "--model", tmp_path / "psnr", "--threads", 1
    code, table, errors = command(*options, "--json", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    metrics = {metric["name"]: metric for metric in report["metrics"]}
    (own,) = (name for name in metrics if name.startswith("psnr-"))
    assert (code, set(metrics)) == (0, {"paper", own, "psnr", "ssim", "ms_ssim", "vmaf_v0.6.1"})
    assert all(metric["srocc"] > 0.5 for metric in metrics.values())  # whichever way each points
    assert [name for name in metrics if metrics[name]["seen"]] == [own]
    assert metrics[own]["versus"]["ssim"]["value"] == pytest.approx(metrics[own]["srocc"] - metrics["ssim"]["srocc"])
    assert "cannot run on 30 of 30" in report["unavailable"]["vmaf_v1"]
    assert f"{own}*" in table
    assert f"{own} was fitted on 5 of these contents" in errors
    monkeypatch.setattr(measuring, "PairedVideos", None)
    assert command(*options) == (code, table, errors)  # from the cache


def test_the_page_plots_every_video_and_keeps_names_as_text(rated_pictures, tmp_path, open_page):
    rated, name = load_dataset(rated_pictures), "</script><b>bold</b>"
    items = tuple(replace(item, distortion=name + item.distortion) for item in rated.items[:12])
    items += tuple(replace(item, distortion="rare") for item in rated.items[12:14])
    report = evaluate(replace(rated, name=name, items=items), ["paper"], extraction=Extraction(threads=1))
    (tmp_path / "page.html").write_text(evaluation_page(report), encoding="utf-8")
    page = open_page(tmp_path / "page.html", width=400)
    page.wait_for_selector("#scatter > :last-child .point")
    assert page.locator("#scatter .point").count() == 14 * len(report.metrics)
    assert name in page.inner_text("h1")
    assert page.locator("#key > span").first.text_content() == f"● {name}noise (6)"
    assert page.inner_text("#verdict") == verdict(report.metrics, 14)
    assert page.inner_text("#scatter .note") == f"SROCC {report.metrics[0].srocc:.3f}"
    page.select_option("#distortion", "rare")
    assert page.inner_text("#scatter .note") == "no SROCC for rare"
    page.locator("#scatter .chart").first.press("End")
    assert page.inner_text("#tip").startswith(f"{items[-1].distorted.name}\nrare: ")
    assert page.locator("#by-distortion tr", has_text="rare").inner_text().split() == [
        "rare",
        "2",
        *"\N{EN DASH}" * len(report.metrics),
    ]
    assert "too few contents" in page.inner_text("header")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_verdict_says_who_leads_by_how_much_and_how_surely():
    def metric(name, srocc, versus, seen=None):
        return MetricAgreement(srocc, None, None, None, name, None, True, None, {}, versus, seen)

    first = metric("a", 0.9, {"b": Difference(0.1, 0.05, 0.15, 0.001)}, seen="all of them")
    second = metric("b", 0.8, {"c": Difference(0.01, -0.02, 0.04, 0.4)})
    assert verdict([first, second, metric("c", 0.79, {})], 9) == (
        "a leads with an SROCC of 0.900, 0.100 above b (95% interval 0.050 to 0.150), which is unlikely to be chance "
        "(p = 0.001). But a was fitted on contents of this set. Of the metrics that were not, b leads with an SROCC "
        "of 0.800, 0.010 above c (95% interval -0.020 to 0.040), which could be chance (p = 0.4)."
    )
    assert verdict([metric("a", None, {})], 9).startswith("No metric can be ranked")
    assert verdict([metric(name, 0.5, {}) for name in "abc"], 9).startswith("a, b and c share the lead")


def test_two_videos_rank_no_metric_and_equal_names_keep_their_folders(rated_pictures, tmp_path, command, open_page):
    rows = ["reference,distorted,dmos"]
    for level in (1, 2):
        (tmp_path / f"q{level}").mkdir()
        shutil.copy(rated_pictures / f"0_noise{level}.png", tmp_path / f"q{level}/out.png")
        rows.append(f"{rated_pictures}/0.png,q{level}/out.png,{20 * level}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    _, output, _ = command("evaluate", tmp_path, "--threads", 1, "-o", tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    assert output.splitlines()[-1] == page.inner_text("#verdict")
    assert "on 2 videos" in output
    assert "1.000" not in output + "".join(page.locator("td, .note").all_inner_texts())
    page.locator(".chart").first.press("End")
    assert page.inner_text("#tip").startswith("q2/out.png")


def test_models_are_seen_from_the_viewing_distance(command, rated_pictures):
    _, output, _ = command("evaluate", rated_pictures, "--viewing-distance", 5, "--threads", 1, "--json", "-")
    row = json.loads(output)["rows"][0]
    assert row["scores"]["default"] == pytest.approx(
        score(row["reference"], row["distorted"], viewing_distance=5).score
    )
