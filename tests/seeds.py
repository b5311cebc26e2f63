"""Every test draws its data through this module, so that FEATUREKIT_TEST_SEED=N shows one that rests on luck."""

import os

import numpy as np

from featurekit.images import phantoms

SEED = int(os.environ.get("FEATUREKIT_TEST_SEED", "0"))


def seeded(number=0):
    """A seed for a library, different under each FEATUREKIT_TEST_SEED."""
    return (int(number) + 1_000_003 * SEED) % 2**32


def generator(number=0):
    return np.random.default_rng(seeded(number))


def draw_phantom(label, patient, *arguments, **options):
    first, *others = np.atleast_1d(patient)
    return phantoms.draw_phantom(label, (seeded(first), *others), *arguments, **options)


def write_phantoms(folder, per_class, *, seed=0, **options):
    return phantoms.write_phantoms(folder, per_class, seed=seeded(seed), **options)
