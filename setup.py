"""The C kernels. Without GCC or Clang the install still works, and training goes through PyTorch instead."""

from setuptools import Extension, setup


def kernel(package: str, folder: str, sources: list[str], headers: list[str]) -> Extension:
    return Extension(
        f"neural.training.{package}._kernel",
        sources=[f"neural/training/{folder}/{name}.c" for name in sources],
        depends=[f"neural/training/{folder}/{name}.h" for name in headers],
        extra_compile_args=["-O3", "-fno-math-errno", "-ffp-contract=fast"],
        py_limited_api=True,
        optional=True,
    )


one_cell = kernel("fused", "fused", ["kernel"], ["lanes"])
wide = kernel(
    "wide",
    "wide/c",
    ["module", "network", "avx512", "avx2", "portable"],
    ["network", "epoch", "cells", "products", "vectors"],
)

setup(ext_modules=[one_cell, wide], options={"bdist_wheel": {"py_limited_api": "cp311"}})
