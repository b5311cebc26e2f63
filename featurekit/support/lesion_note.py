"""What the writer and the reader of a lesion detector's file agree on."""

FORMAT = 1
NOTE = "featurekit.lesions"
"""The key of the ONNX metadata that holds the detector's description, as JSON."""
INPUTS = ("tokens", "lungs")
"""The backbone's `(batch, rows, columns, width)` tokens, and the proportion of each patch that is lung."""
ANY = "any"
"""The name of the first output, which stands for a lesion of any kind."""
LEAST_LUNG = 0.3
"""The detector learns from, and is read at, the patches of which at least this proportion is lung."""
PEAK_PATCHES = 4
"""The strength of a region is the mean of this many of its highest logits."""
