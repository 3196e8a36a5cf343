# The default, with Guo et al.'s adversary over a layer that all heads share.
model:
  heads: [relevance, lexicon, {name: group, conditional: true}]
