"""Train networks. Nothing outside this package imports torch."""
