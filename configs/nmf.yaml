# Rating factors by gradient descent, with RMSE and each rule's election metrics at every epoch.
model:
  class_path: zoo.FactorModule
  kind: nmf
trainer:
  max_epochs: 15
