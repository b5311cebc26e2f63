"""Features in a store: specs, plugins, extraction, loading, export and upkeep."""
