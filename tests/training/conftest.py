import pytest

import sanderling
from sanderling.training import TrainingSession


@pytest.fixture
def on_provider(provider):
    """The keywords for one provider. A GPU gets no help from the CPU."""
    options = sanderling.SessionOptions()
    if provider != "cpu":
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return {"sess_options": options, "providers": [provider]}


@pytest.fixture
def open_training(on_provider):
    def open_on(model, loss="cross_entropy", **options):
        if hasattr(model, "SerializeToString"):
            model = model.SerializeToString()
        return TrainingSession(model, loss, **options, **on_provider)

    return open_on
