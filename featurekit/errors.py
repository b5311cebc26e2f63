"""The errors and the warning that featurekit raises on purpose."""


class FeaturekitError(Exception):
    """A problem that the user can fix. The message names the cause, then the remedy."""


class SpecError(FeaturekitError, ValueError):
    """An unknown name, or a parameter value that is not allowed."""


class MissingWeightsError(FeaturekitError):
    """Pretrained weights are neither here nor to be downloaded."""


class ImageError(FeaturekitError, ValueError):
    """One image cannot be used. The others are not affected."""


class FeaturekitWarning(UserWarning):
    """The result stands, but something about it deserves a look."""
