# Guo et al.'s BERT, without their adversary.
model:
  encoder: {name: bert, trainable: true, pooling: pooler, window: 128}
  heads: [relevance]
  labeller: keywords
  learning_rate: 3.0e-5
data:
  negatives: equal
  batch_size: 32
trainer:
  max_epochs: 5
