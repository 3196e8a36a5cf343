# What zoo retrieve trains: frozen MiniLM, one round of self-training, a ridge head and a lexicon.
model:
  encoder: minilm
  heads: [relevance, lexicon]
