command: trends
events: the data frame
topic: null
until: null
k: 2
every: 1d
window: null
timezone: null
rules:
- stv
model:
  name: neighbours
  half_life: 5.0
  rank: 8
  strict: false
candidates: 1000
nominate: popularity
horizon: 90d
sample: null
veto: null
hide: null
draws: 5
seed: 0
provenance:
  data: 36dfe24e1b2eec73
  versions:
    fairzoo: 0.1.0
    zoo-example: 0.1.0
    torch: 2.13.0+cpu
    lightning: 2.6.6
    transformers: 5.27.1
    polars: 2.2.0
