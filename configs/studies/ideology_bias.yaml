# Tables 2 to 7 of "Inflating Topic Relevance with Ideology", for your corpus:
#   zoo study ideology_bias --set data.posts=FILE --set data.keywords=FILE
# Precision needs a gold column. If your groups are not called blue and red, add
#   --set 'keywords={all: {}, left: {data.leaning: left}, right: {data.leaning: right}}'
base:
  command: fit
  test: true
grid:
  model:
    glove: {recipe: glove}
    elmo: {recipe: elmo}
    bert: {recipe: bert}
    default: {recipe: default}
  debiasing:
    none: {}
    adversary: {model.heads+: [group]}
  keywords:
    all: {}
    blue: {data.leaning: blue}
    red: {data.leaning: red}
  seed_everything: [0]
tables:
  - title: "Table 2: posts that the keywords match"
    rows: [keywords]
    columns: []
    metrics: [training_matches, matches]
  - title: "Tables 3 and 4, baseline: precision of the keywords alone"
    rows: [keywords]
    columns: []
    metrics: [precision/keywords_at_n]
  - title: "Tables 3, 4 and 6: precision at N, overall and by group"
    rows: [keywords, model, debiasing]
    columns: []
    metrics: [precision/at_n, precision/at_n/*]
  - title: "Table 5, baseline: log odds ratio of the keywords"
    rows: [keywords]
    columns: []
    metrics: [bias/log_odds_keywords]
  - title: "Tables 5 and 7: log odds ratio of the top N"
    rows: [model, debiasing]
    columns: [keywords]
    metrics: [bias/log_odds]
