# Guo et al.'s GloVe and BiLSTM, with their adversary.
model:
  encoder: {name: glove, vectors: 840B.300d}
  heads: [relevance, group]
  labeller: keywords
  learning_rate: 4.0e-4
data:
  negatives: equal
  batch_size: 64
patience: 10
trainer:
  max_epochs: 40
