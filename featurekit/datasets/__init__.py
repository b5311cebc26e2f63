"""From image files, label tables and folder layouts to a `Dataset`."""
