# Every pair of x and y from 1 to 10: 100 trials.
name: addNums
tags: [demo]
hyperparameters:
  - {name: x, type: integer, min: 1, max: 10, step: 1, default: -1, useDefault: false}
  - {name: y, type: integer, min: 1, max: 10, step: 1, default: -1, useDefault: false}
trialResult: AddNumResult.csv
trialExtraFile: AddNumResult.csv
timeout: 60
