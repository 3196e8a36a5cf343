# Rating factors by gradient descent, with RMSE and each rule's election metrics at every epoch.
task: ratings
model:
  kind: svd
trainer:
  max_epochs: 15
