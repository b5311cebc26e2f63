"""Arrange the contents of a report in sections, whatever the format that it is written in."""
