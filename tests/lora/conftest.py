from tests.training.conftest import on_provider, open_training

__all__ = ["on_provider", "open_training"]
