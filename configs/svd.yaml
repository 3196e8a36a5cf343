# Rating factors by gradient descent, with RMSE and each rule's election metrics at every epoch.
model:
  class_path: zoo.FactorModule
  kind: svd
trainer:
  max_epochs: 15
