"""SIFT and BRISK descriptors, and the encoders that make one vector of them."""
