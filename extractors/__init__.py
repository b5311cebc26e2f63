"""Built-in plugins. They import `featurekit.plugin` and nothing else of the core."""
