"""Compiles each module that has a .pxd beside it. Without a C compiler they run as plain Python."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# One copy of Cython's support for memoryviews, in place of one in each module.
SHARED = "streambin.core._cyutility"
# A fused multiply-add would round differently from Python. Debug information is most of a default build.
FLAGS = [] if os.name == "nt" else ["-ffp-contract=off", "-g0"]
UNCHECKED = dict.fromkeys(["boundscheck", "wraparound", "initializedcheck"], False)
DIRECTIVES = {"annotation_typing": False, "infer_types": True, "cdivision": True, **UNCHECKED}

sources = {".".join(p.with_suffix("").parts): p.with_suffix(".py") for p in Path("streambin").rglob("*.pxd")}
sources[SHARED] = Path("build/_cyutility.c")
modules = cythonize(
    [Extension(name, [str(path)], extra_compile_args=FLAGS) for name, path in sorted(sources.items())],
    compiler_directives=DIRECTIVES,
    shared_utility_qualified_name=SHARED,
    build_dir="build",
)
for module in modules:
    module.optional = True
setup(ext_modules=modules, options={"build_ext": {"parallel": os.cpu_count()}})
