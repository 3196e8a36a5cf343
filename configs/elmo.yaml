# Guo et al.'s ELMo and BiLSTM, without their adversary.
model:
  encoder: {name: elmo, weights: original}
  heads: [relevance]
  labeller: keywords
  learning_rate: 4.0e-4
data:
  negatives: equal
  batch_size: 64
patience: 10
trainer:
  max_epochs: 40
