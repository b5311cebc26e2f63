"""Plan what is missing, decode each file once, run the extractors, and write their rows."""
