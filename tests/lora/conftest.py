import pytest

from tests.training.conftest import on_provider, open_training

__all__ = ["on_provider", "open_training"]


@pytest.fixture
def slow_on_gpu(provider, pytestconfig):
    """For a test that is quick on the CPU, and has many shaders to compile."""

    def skip_unless_asked():
        if provider != "cpu" and not pytestconfig.getoption("--all"):
            pytest.skip("slow: `make test-all` runs it")

    return skip_unless_asked
