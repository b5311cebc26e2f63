"""featurekit beside its peers: `python -m benchmarks --help`."""
