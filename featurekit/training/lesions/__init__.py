"""Train a lesion detector from boxes or masks. Only `fitting.py` and `network.py` need torch."""
