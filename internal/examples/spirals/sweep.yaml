program: train.py
description: A small neural network that tells two spirals apart.
method: bayes
metric: {name: val_loss, goal: minimize}
run_cap: 30
parameters:
  lr: {distribution: log_uniform_values, min: 0.001, max: 1}
  hidden: {min: 2, max: 32}
  spread: {distribution: log_uniform_values, min: 0.1, max: 10}
