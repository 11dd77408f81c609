# A coarse grid of 48 trials. The lowest loss lies between its points.
name: optimiser
description: Tune stochastic gradient descent on a noisy linear model. Lower loss is better.
tags: [demo]
hyperparameters:
  - {name: learning_rate, type: float, min: 0.001, max: 0.151, step: 0.03, default: -1, useDefault: false}
  - {name: momentum, type: float, min: 0.0, max: 0.9, step: 0.3, default: -1, useDefault: false}
  - {name: batch_size, type: integer, min: 4, max: 32, step: 28, default: -1, useDefault: false}
# Fixed settings, which the agent can neither see nor change.
dumbTextArea: |-
  samples = 1000
  seed = 7
trialResult: result.csv
timeout: 60
