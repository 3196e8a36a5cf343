"""Plugins from outside fairzoo, each in a module of its own so that it loads alone."""
