site_name: fairzoo
site_description: Summarise what a crowd says without silencing part of it.
theme:
  name: readthedocs
  navigation_depth: 2
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
            # The command line takes its help from the Args of classes that have no __init__.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - Start here: index.md
  - Walk-throughs:
      - walkthroughs/paper.md
      - walkthroughs/trending-box.md
      - walkthroughs/new-encoder.md
  - How to:
      - how-to/check-keywords.md
      - how-to/improve-a-selection.md
      - how-to/measure-a-selection.md
      - how-to/several-topics.md
      - how-to/notebooks.md
      - how-to/other-languages.md
      - how-to/live-trends.md
      - how-to/ratings.md
      - how-to/count-ballots.md
      - how-to/new-rule.md
      - how-to/many-devices.md
  - Reference:
      - glossary.md
      - relevance.md
      - trends.md
      - elections.md
      - training.md
      - lightning.md
      - tracking.md
      - plugins.md
      - formats.md
      - metrics.md
      - api.md
      - benchmarks.md
  - The project:
      - architecture.md
      - contributing.md
