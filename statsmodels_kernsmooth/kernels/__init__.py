"""Kernels: their shapes, moments and constants."""

from .kernel import GAUSSIAN, Kernel
from .profiles import GaussianProfile, PiecewiseProfile, Profile

__all__ = ["GAUSSIAN", "GaussianProfile", "Kernel", "PiecewiseProfile", "Profile"]
