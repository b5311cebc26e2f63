"""Plumbing that knows nothing of radiographs: errors, hashes, kernels, parallel work, text, and safe writing."""
