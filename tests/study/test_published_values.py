import pytest

from deepvque.study.traces import read_logs
from eval.accuracy import pooling as pooling_accuracy


def test_srocc_of_each_rule_on_two_viewing_tests(shared_data):
    measured = pooling_accuracy.measured_srocc(shared_data / "traces")
    assert abs(measured - list(pooling_accuracy.EXPECTED_SROCC.values())).max() <= pooling_accuracy.SROCC_TOLERANCE


def test_participant_biases(shared_data):
    assert pooling_accuracy.bias_errors(shared_data / "traces")[0] <= pooling_accuracy.BIAS_TOLERANCE


def test_untouched_libvmaf_logs(shared_data):
    old, current = read_logs(shared_data / "traces" / "samples", []).series.values()
    assert old.keys() == {"vmaf", "psnr_y", "ssim", "ms_ssim"} < current.keys()
    assert current["vmaf"].scores.mean() == pytest.approx(79.890374, abs=1e-5)  # the log's own pooled mean
