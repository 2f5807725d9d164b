"""Compile the engine's loops: once portably and, on x86-64, once more for AVX2."""

import os
import platform

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ENGINE = "statsmodels_kernsmooth/engine"
CHECKED = os.environ.get("SMK_CHECKED") == "1"
BUILDS = ["_portable"]
if platform.machine().lower() in {"x86_64", "amd64"}:
    BUILDS.append("_avx2")


class BuildWithFlags(build_ext):
    """Pick optimisation flags for the compiler that is in use."""

    def build_extension(self, ext):
        """Compile one build of the loops."""
        if self.compiler.compiler_type == "msvc":
            flags, vectors = ["/O2"], ["/arch:AVX2"]
        else:
            # Without traps, comparisons vectorise; no result changes.
            flags = ["-O3", "-g0", "-fno-trapping-math"]
            # GCC would unroll loops of four or eight before it could vectorise them.
            vectors = ["-mavx2", "-mfma", "--param=max-completely-peel-times=2"]
        ext.extra_compile_args = flags + (vectors if ext.name.endswith("_avx2") else [])
        if CHECKED:
            ext.extra_compile_args += ["-O1", "-g", "-fsanitize=address"]
            ext.extra_link_args = ["-fsanitize=address"]
        super().build_extension(ext)


setup(
    cmdclass={"build_ext": BuildWithFlags},
    ext_modules=cythonize(
        [Extension(f"{ENGINE.replace('/', '.')}.{b}", [f"{ENGINE}/{b}.pyx"]) for b in BUILDS],
        build_dir="build/checked" if CHECKED else "build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
        },
    ),
)
