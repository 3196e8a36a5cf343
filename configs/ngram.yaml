# No download, and fast enough for millions of posts. It knows only what the corpus teaches it.
model:
  encoder: ngram
data:
  max_matches: 25000
trainer:
  max_epochs: 3
