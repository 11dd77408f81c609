"""Trains a small neural network to tell two interleaved spirals apart."""

import argparse
import math
import random


def spirals(count, rng):
    """Returns noisy points (x, y, label) on two arms, each of one turn."""
    points = []
    for i in range(count):
        radius, label = rng.uniform(0.15, 1), i % 2
        angle = 2 * math.pi * radius + math.pi * label + rng.gauss(0, 0.7)
        points.append((2 * radius * math.cos(angle), 2 * radius * math.sin(angle), label))
    return points


class Network:
    """One hidden layer of tanh units. A unit is its two weights, its bias and its output weight."""

    def __init__(self, hidden, spread, rng):
        self.units = [[rng.gauss(0, spread) for _ in range(3)] + [0.0] for _ in range(hidden)]

    def forward(self, x, y):
        """Returns the units' activations, and the probability of label 1."""
        active = [math.tanh(wx * x + wy * y + bias) for wx, wy, bias, _ in self.units]
        logit = sum(a * unit[3] for a, unit in zip(active, self.units))
        return active, 0.5 + 0.5 * math.tanh(logit / 2)

    def learn(self, x, y, label, lr):
        active, p = self.forward(x, y)
        step = lr * (p - label)
        for a, unit in zip(active, self.units):
            back = step * unit[3] * (1 - a * a)
            unit[0] -= back * x
            unit[1] -= back * y
            unit[2] -= back
            unit[3] -= step * a

    def evaluate(self, points):
        """Returns the mean cross-entropy and the accuracy."""
        given = [abs(1 - label - self.forward(x, y)[1]) for x, y, label in points]
        loss = -sum(math.log(max(p, 1e-12)) for p in given)
        return loss / len(points), sum(p > 0.5 for p in given) / len(points)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=0.01, help="learning rate")
    parser.add_argument("--hidden", type=int, default=8, help="hidden units")
    parser.add_argument("--spread", type=float, default=0.5, help="standard deviation of the first weights")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    rng = random.Random(args.seed)
    train, validation = spirals(200, rng), spirals(100, rng)
    network = Network(args.hidden, args.spread, rng)
    for epoch in range(1, args.epochs + 1):
        rng.shuffle(train)
        for point in train:
            network.learn(*point, args.lr)
        loss, accuracy = network.evaluate(validation)
        print(f"epoch {epoch}  val_loss={loss:.4f}  accuracy={accuracy:.2f}", flush=True)


if __name__ == "__main__":
    main()
