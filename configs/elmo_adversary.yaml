# Guo et al.'s ELMo and BiLSTM, with their adversary and, as they report, no input dropout.
model:
  encoder: {name: elmo, weights: original, input_dropout: 0.0}
  heads: [relevance, group]
  labeller: keywords
  learning_rate: 4.0e-4
data:
  negatives: equal
  batch_size: 64
patience: 10
trainer:
  max_epochs: 40
