# The default, with the first paper's adversary over a layer that both heads share.
model:
  heads: [relevance, {name: group, conditional: true}]
