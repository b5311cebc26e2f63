"""Find the images that a person should look at: suspect labels, outliers, and the most useful to label next."""
