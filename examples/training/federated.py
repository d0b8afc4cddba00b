"""Federated averaging: five clients learn all ten digits, though each has only some of them.

No image leaves its client. Each round the server sends out one buffer of parameters, and averages
those that come back.
"""

import numpy as np
import numpy.typing as npt
from digits import Digits, split, untrained

from sanderling.training import SGD, TrainingSession

CLIENTS, ROUNDS, BATCH = 5, 12, 32

Parameters = npt.NDArray[np.float32]


class Client:
    def __init__(self, number: int, digits: Digits) -> None:
        self.digits = digits
        self.random = np.random.default_rng(number)
        optimizer = SGD(learning_rate=0.1)
        self.session = TrainingSession(
            untrained(), "cross_entropy", optimizer=optimizer, seed=number
        )

    def train(self, parameters: Parameters) -> Parameters:
        """One pass over its own images. BatchNorm's statistics travel with the weights."""
        images, labels = self.digits
        self.session.load_parameters(parameters, trainable_only=False)
        for batch in np.array_split(self.random.permutation(len(labels)), len(labels) // BATCH):
            self.session.train_step({"images": images[batch], "labels": labels[batch]})
            self.session.optimizer_step()
            self.session.reset_gradients()
        return self.session.get_parameters(trainable_only=False)


def main() -> None:
    learning, held_out = split()
    # Each digit's images are shared among three of the clients.
    owners = (learning.labels + np.arange(len(learning.labels)) % 3) % CLIENTS
    clients = [
        Client(number, Digits(learning.images[owners == number], learning.labels[owners == number]))
        for number in range(CLIENTS)
    ]
    sizes = [len(client.digits.labels) for client in clients]
    server = TrainingSession(untrained(), "cross_entropy")

    for number in range(1, ROUNDS + 1):
        parameters = server.get_parameters(trainable_only=False)
        answers = [client.train(parameters) for client in clients]
        server.load_parameters(np.average(answers, axis=0, weights=sizes), trainable_only=False)
        loss, scores = server.eval_step(held_out._asdict())
        right = (scores.argmax(axis=1) == held_out.labels).mean()
        print(f"round {number:2}: loss {loss:.3f}, {right:.1%} of the held-out digits right")


if __name__ == "__main__":
    main()
