"""What learns from a training fold: the target, the pipeline and the estimators."""
