# The default, with the group erased from the features.
model:
  heads: [leace, relevance, lexicon]
