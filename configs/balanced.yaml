# The default, with examples weighed so that each group counts the same on and off the topic.
model:
  balance_groups: true
