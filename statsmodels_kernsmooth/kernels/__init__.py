"""Kernels: their shapes, moments and constants."""

from .joint import FactorKernel, JointKernel
from .kernel import GAUSSIAN, Kernel
from .profiles import GaussianProfile, PiecewiseProfile, Profile

__all__ = [
    "GAUSSIAN",
    "FactorKernel",
    "GaussianProfile",
    "JointKernel",
    "Kernel",
    "PiecewiseProfile",
    "Profile",
]
