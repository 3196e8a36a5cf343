# How debiasing the classifier changes whose voices reach the list:
#   zoo study voices --set data.posts=FILE --set data.keywords=FILE
base:
  command: fit
  recipe: joint
grid:
  model.encoder: [minilm]
  debiasing:
    none: {model.heads: [relevance]}
    adversary: {model.heads: [relevance, group]}
    balanced: {model.heads: [relevance], data.balance_groups: true}
    leace: {model.heads: [leace, relevance]}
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
