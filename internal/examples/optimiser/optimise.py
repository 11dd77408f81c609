#!/usr/bin/env python3
"""Fits a linear model to noisy data by stochastic gradient descent with momentum.

The features differ in scale, so a low learning rate leaves the weak ones
unlearned and a high one diverges on the strong ones. The same config always
gives the same result.
"""

import configparser
import csv
import random
import sys

SCALES = [2.0, 1.0, 0.5, 0.25]
TRUE_WEIGHTS = [1.5, -2.0, 3.0, -4.0]
NOISE = 0.5
DIVERGED = 1e6


def predict(weights, features):
    return sum(w * x for w, x in zip(weights, features))


def sample(rng):
    features = [rng.gauss(0, scale) for scale in SCALES]
    return features, predict(TRUE_WEIGHTS, features) + rng.gauss(0, NOISE)


def expected_loss(weights):
    """The mean squared error on unseen data. The noise keeps it above 0.25."""
    errors = (scale * (w - true) for scale, w, true in zip(SCALES, weights, TRUE_WEIGHTS))
    return NOISE**2 + sum(e * e for e in errors)


def train(learning_rate, momentum, batch_size, samples, seed):
    """Returns the final loss and the number of steps taken."""
    rng = random.Random(seed)
    weights = [0.0] * len(SCALES)
    velocity = [0.0] * len(SCALES)
    steps = max(1, samples // batch_size)
    for step in range(1, steps + 1):
        velocity = [momentum * v for v in velocity]
        for _ in range(batch_size):
            features, target = sample(rng)
            slope = 2 * (predict(weights, features) - target) / batch_size
            velocity = [v + slope * x for v, x in zip(velocity, features)]
        weights = [w - learning_rate * v for w, v in zip(weights, velocity)]
        if expected_loss(weights) > DIVERGED:
            return DIVERGED, step
    return expected_loss(weights), steps


def main(config_path):
    config = configparser.ConfigParser()
    with open(config_path, encoding="utf-8") as file:
        config.read_file(file)
    settings = config["DEFAULT"]
    loss, steps = train(
        settings.getfloat("learning_rate"),
        settings.getfloat("momentum"),
        settings.getint("batch_size"),
        settings.getint("samples"),
        settings.getint("seed"),
    )

    with open("result.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["loss", "steps"], [f"{loss:.4f}", steps]])
    print(f"{'diverged' if loss == DIVERGED else 'finished'} after {steps} steps")


if __name__ == "__main__":
    main(sys.argv[1])
