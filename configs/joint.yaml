# Retrieval and elections in one module: each validation logs precision, bias and election metrics.
# It runs on simulated data until you give data.posts (with user and time) and data.keywords.
model:
  class_path: zoo.JointModule
  encoder: minilm
  heads: [relevance, lexicon, group]
  preferences: neighbours
  rules: [weighted, plurality, stv]
  k: 10
  every: 1w
trainer:
  max_epochs: 3
