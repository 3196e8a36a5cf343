# What zoo retrieve trains: frozen MiniLM, self-training over groups, a ridge head and a lexicon.
model:
  encoder: minilm
  heads: [relevance, lexicon]
