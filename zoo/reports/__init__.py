"""Results as people read them: terminal tables, plots, the HTML page, W&B."""
