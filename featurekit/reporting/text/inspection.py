"""The sentences that explain a table of importance, and that judge a learning curve."""

from ...evaluation.importance import Importance
from ...evaluation.learning_curve import LearningCurve
from ...support.display import counted

_SMALL_GAIN = 0.05
"""A gain below this proportion of the way from chance to a perfect score is of little use: 0.025 for an AUC."""


def importance_summary(importance: Importance) -> str:
    """Say what the figures of an importance table are."""
    change = "fall" if importance.metric.sign > 0 else "rise"
    sentences = [
        f"Importance is the {change} in the out-of-fold {importance.metric_name} of {importance.entry.name} when "
        f"features are permuted, averaged over {counted(importance.repeats, 'permutation')}."
    ]
    if any(len(group.columns) > 1 for group in importance.groups):
        sentences.append(f"Columns that correlate by {importance.correlation:g} or more are permuted together.")
    if any(group.loss.low == group.loss.high for group in importance.groups):
        sentences.append("An importance of exactly 0 means that the score did not change in these images.")
    if len(importance.groups) > 1:
        sentences.append("The 95% intervals are not corrected for the number of features.")
    elif importance.groups and not importance.groups[0].columns:
        sentences.append("This feature set counts as one block; to compare it with others, bench them joined by +.")
    return " ".join(sentences)


def curve_summary(curve: LearningCurve) -> str:
    """Say whether more data is likely to help, from the gain between half of the training patients and all."""
    gain = curve.gain
    sizes = f"from {curve.half.patients:,} to {curve.points[-1].patients:,} training patients"
    if gain.low == gain.high:  # such an interval would overstate what the data can show
        return f"It is unclear whether more data would help: {sizes}, the {curve.metric_name} did not change at all."
    is_small = gain.high < _SMALL_GAIN * abs(curve.metric.perfect - curve.chance)
    if gain.low > curve.optimism:
        verdict = "More data is likely to help, but only a little" if is_small else "More data is likely to help"
    elif is_small:
        verdict = "More data of this kind is unlikely to help this model"
    else:
        verdict = "It is unclear whether more data would help"
    sentence = f"{verdict}: {sizes}, the improvement in the {curve.metric_name} was {gain}"
    if 0 < gain.low <= curve.optimism:
        sentence += f", of which about {curve.optimism:.3f} may be due to choosing the model on all the data"
    if curve.has_trained_network:
        return f"{sentence}. The network was not trained again, so the curve shows only what its classifier gains."
    return f"{sentence}."
