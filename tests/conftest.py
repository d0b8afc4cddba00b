"""What all the Python suites share: providers, and `--all`."""

import hashlib
import os
from pathlib import Path

import pytest

import sanderling

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Every way in which a model can be run here, as an entry of `providers`.
PROVIDERS = {
    "cpu": ("cpu", {}),
    "webgpu": ("webgpu", {}),
    "webgpu-default-limits": ("webgpu", {"limits": "default"}),
    "webgpu-drafts": ("webgpu", {"kernels": "drafts"}),
}
# `make test-cuda` sets this. Without a GPU, the C++ tests compile the CUDA kernels.
if os.environ.get("SANDERLING_TEST_CUDA"):
    PROVIDERS["cuda"] = ("cuda", {})


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")
    parser.addoption("--languages", action="store_true", help="run tests/languages")
    parser.addoption("--graphs", type=int, help="how many random graphs to check on each provider")
    parser.addoption(
        "--save-models", type=Path, help="a folder for the small models, as fuzzing seeds"
    )
    parser.addoption("--seed", type=int, default=0, help="the first of those graphs")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow_on_gpu: slow, unless its provider is the CPU")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.parent.name == "languages" and not config.getoption("--languages"):
            item.add_marker(pytest.mark.skip(reason="`make test-languages` runs it"))
    if config.getoption("--all"):
        return
    for item in items:
        on_gpu = (
            item.get_closest_marker("slow_on_gpu") and item.callspec.params["provider"] != "cpu"
        )
        if on_gpu or item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.skip(reason="slow: `make test-all` runs it"))


@pytest.fixture(
    scope="session", params=[name for name, (_, options) in PROVIDERS.items() if not options]
)
def provider(request):
    """Each provider's short name."""
    return request.param


@pytest.fixture(scope="session", params=list(PROVIDERS))
def any_provider(request):
    """The same, and WebGPU again: at its default limits, and with the drafts of its kernels."""
    return request.param


@pytest.fixture(scope="session")
def open_session(pytestconfig):
    """Opens a path, bytes or a ModelProto on one provider. A GPU gets no help from the CPU."""

    def open_on(model, provider, *, fallback=False, options=None):
        options = options or sanderling.SessionOptions()
        if provider != "cpu" and not fallback:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        if hasattr(model, "SerializeToString"):
            model = model.SerializeToString()
        folder = pytestconfig.getoption("--save-models")
        if folder and isinstance(model, bytes) and len(model) <= 16 << 10:
            (folder / hashlib.sha1(model).hexdigest()).write_bytes(model)
        return sanderling.InferenceSession(model, options, [PROVIDERS[provider]])

    return open_on
