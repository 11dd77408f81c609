name: demo run
description: ''
tags:
- demo
hyperparameters:
- name: x
  type: integer
  default: -1
  min: 1
  max: 1
  step: 1
  useDefault: false
- name: y
  type: integer
  default: -1
  min: 2
  max: 2
  step: 1
  useDefault: false
trialResult: AddNumResult.csv
trialResultLineNumber: 0
trialExtraFile: ''
scatter: false
scatterIndVar: ''
scatterDepVar: ''
dumbTextArea: ''
timeout: 60
sendEmail: false
workers: 1
experimentExecutable: ''
configFileFormat: ini
