"""Published pipelines, each a TOML file over the ordinary building blocks."""
