"""The local web page of `featurekit explore`."""
