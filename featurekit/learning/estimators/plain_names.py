"""What the built-in classifiers are called in prose."""

_NAMES = {
    "ridge": "ridge regression",
    "ridge-rbf": "ridge regression with a radial basis function kernel",
    "softmax": "penalised logistic regression",
    "svm-linear": "a linear support vector machine",
    "svm-rbf": "a support vector machine with a radial basis function kernel",
    "svm-quadratic": "a support vector machine with a quadratic kernel",
    "svm-cubic": "a support vector machine with a cubic kernel",
    "svm-sigmoid": "a support vector machine with a sigmoid kernel",
    "svm-chi2": "a support vector machine with a chi-squared kernel",
    "rf": "a random forest",
    "xgboost": "gradient-boosted trees",
    "mlp": "a perceptron with one hidden layer",
    "mlp-deep": "a perceptron with six hidden layers",
    "network": "the output layer of the trained network",
}


def plain_name(name: str) -> str | None:
    """Name a built-in classifier in words, with its article. Return `None` for any other.

    >>> plain_name("mlp+rf")
    'a random forest on the last hidden layer of a perceptron'
    """
    encoder, _, last = name.rpartition("+")
    if last not in _NAMES:
        return None
    return f"{_NAMES[last]} on the last hidden layer of a perceptron" if encoder else _NAMES[last]
