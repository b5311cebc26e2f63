"""One radiograph: decoding its file, preparing its pixels, and reading its mask."""
