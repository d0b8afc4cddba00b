"""Ways to look into a session that trains an adapter."""

import numpy as np

from sanderling import LoraAdapter, RunOptions


def by_name(session, flat):
    arrays, start = {}, 0
    for info in session.get_parameter_infos():
        end = start + np.prod(info.shape)
        arrays[info.name], start = flat[start:end].reshape(info.shape), end
    return arrays


def randomize(session, size=0.1):
    """While B is zero, so is the gradient of A."""
    count = session.get_parameters().size
    flat = np.random.default_rng(1).standard_normal(count, np.float32) * size
    session.load_parameters(flat)
    return by_name(session, flat)


def loss_and_gradients(session, batch):
    """The optimizer must be plain SGD. The parameters stay as they are."""
    before, rate = session.get_parameters(), 1024
    session.learning_rate = rate
    (loss,) = session.train_step(batch)
    session.optimizer_step()
    session.reset_gradients()
    gradients = (before - session.get_parameters()) / rate
    session.load_parameters(before)
    return loss.item(), by_name(session, gradients)


def active(file):
    options, adapter = RunOptions(), LoraAdapter()
    adapter.Load(file)
    options.add_active_adapter(adapter)
    return options
