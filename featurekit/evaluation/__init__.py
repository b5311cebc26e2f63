"""Splits, classifiers, the grid, and scores that selection has not flattered."""
