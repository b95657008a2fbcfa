import pytest
from click.testing import CliRunner

from deepvque.cli.pooling import pooling


@pytest.fixture(scope="session")
def command():
    """Run `deepvque pooling` in this process. An `InputError` reaches the test."""

    def run(*arguments):
        return CliRunner().invoke(pooling, [*map(str, arguments), "--resamples", "100"], catch_exceptions=False)

    return run
