"""The C kernel. Without GCC or Clang the install still works, and one cell trains through PyTorch instead."""

from setuptools import Extension, setup

kernel = Extension(
    "neural.training.fused._kernel",
    sources=["neural/training/fused/kernel.c"],
    depends=["neural/training/fused/lanes.h"],
    extra_compile_args=["-O3", "-fno-math-errno", "-ffp-contract=fast"],
    py_limited_api=True,
    optional=True,
)

setup(ext_modules=[kernel], options={"bdist_wheel": {"py_limited_api": "cp311"}})
