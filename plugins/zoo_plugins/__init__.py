"""The built-in plugins. They use only what zoo offers to any plugin author."""
