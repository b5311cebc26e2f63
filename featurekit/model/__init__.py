"""A bench's winner as one file that predicts, flags unusual images and explains itself, with no store."""

from .model import Model, load_model

__all__ = ["Model", "load_model"]
