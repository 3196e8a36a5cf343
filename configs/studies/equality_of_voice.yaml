# Figures 2 to 5 of "Equality of Voice", for your log:
#   zoo study equality_of_voice --set events=FILE --set users=FILE --set every=15m
# The figures are in each cell's report.html. --set platform=FILE adds a platform's own list.
base:
  command: trends
  events: simulated
  every: 1d
grid:
  nominate: [jump, popularity]
tables:
  - title: "Figure 2: overlap between rules"
    rows: [nominate]
    columns: []
    metrics: [overlap/*]
  - title: "Figure 3: satisfaction"
    rows: [nominate]
    columns: []
    metrics: [election/*/satisfaction]
  - title: "Figure 3: anti-plurality"
    rows: [nominate]
    columns: []
    metrics: [election/*/anti_plurality]
