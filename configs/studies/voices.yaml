# How debiasing the classifier changes whose voices reach the list:
#   zoo study voices --set data.posts=FILE --set data.keywords=FILE
base:
  command: fit
  recipe: joint
grid:
  model.encoder: [minilm]
  debiasing:
    none: {model.heads: [relevance, lexicon]}
    adversary: {model.heads: [relevance, lexicon, group]}
    balanced: {model.heads: [relevance, lexicon], model.balance_groups: true}
    leace: {model.heads: [leace, relevance, lexicon]}
  rule:
    plurality: {model.rules: [plurality]}
    stv: {model.rules: [stv]}
  seed_everything: [0, 1]
metrics:
  - precision/at_n
  - bias/excess
  - bias/log_odds
  - election/*/satisfaction/*
  - election/*/demographic_bias/group
