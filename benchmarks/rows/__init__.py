"""Each public function here is one name of `--only`: it takes the `Session` and yields rows of the table."""
