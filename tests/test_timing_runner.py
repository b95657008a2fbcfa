import sys

from click.testing import CliRunner

from eval.speed import timing
from eval.speed.inputs import main


def test_commands_take_turns_and_each_gets_its_own_cost(tmp_path):
    def command(name, megabytes):
        return sys.executable, "-c", f"held = b'x' * {megabytes}_000_000; open(r'{tmp_path}/log', 'a').write('{name}')"

    costs = timing.run_in_turn({"a": command("a", 1), "b": command("b", 300)}, runs=2)
    assert (tmp_path / "log").read_text() == "abba"
    assert costs["b"].peak_mb >= 300


def test_another_checkout_runs_its_own_code(tmp_path, monkeypatch):
    monkeypatch.chdir(timing.THIS_CHECKOUT)  # where Python would look first
    (tmp_path / "deepvque").mkdir()
    (tmp_path / "deepvque/__init__.py").touch()
    (tmp_path / "deepvque/__main__.py").write_text("import sys; open(sys.argv[1], 'w').close()")
    timing.run_process([*timing.deepvque_in(tmp_path), tmp_path / "ran"])
    assert (tmp_path / "ran").exists()


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    ran = CliRunner().invoke(main, [__file__, f"--work={tmp_path}", f"--against={tmp_path}"])
    assert ran.exit_code == 2
    assert "has no deepvque/__main__.py" in ran.stderr
