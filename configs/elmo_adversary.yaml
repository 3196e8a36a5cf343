# The first paper's ELMo and BiLSTM, with its adversary.
model:
  encoder: {name: elmo, weights: original}
  heads: [relevance, group]
  lexicon: 0.0
  learning_rate: 4.0e-4
data:
  negatives: equal
  batch_size: 64
patience: 10
trainer:
  max_epochs: 40
