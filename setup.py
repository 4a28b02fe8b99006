"""Compiles each module that has a .pxd beside it. Without a C compiler they run as plain Python."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# One copy of Cython's support for memoryviews, in place of one in each module.
SHARED = "streambin.core._cyutility"
OFF = ["boundscheck", "wraparound", "initializedcheck", "annotation_typing", "auto_pickle", "binding"]


def extension(name, source, *more):
    # A fused multiply-add would round differently from Python. Debug information is slow to make, and large.
    # Nothing reads errno, and a `log` that may set it makes the loop around it load everything again.
    flags = [] if os.name == "nt" else ["-ffp-contract=off", "-g0", "-fno-math-errno", *more]
    return Extension(name, [str(source)], extra_compile_args=flags)


if __name__ == "__main__":
    Path("build").mkdir(exist_ok=True)
    stems = sorted(path.with_suffix("") for path in Path("streambin").rglob("*.pxd"))
    modules = cythonize(
        [
            extension(SHARED, "build/_cyutility.c", "-O1"),
            *(extension(".".join(stem.parts), stem.with_suffix(".py")) for stem in stems),
        ],
        compiler_directives=dict.fromkeys(OFF, False) | {"infer_types": True, "cdivision": True},
        shared_utility_qualified_name=SHARED,
        build_dir="build",
        cache=os.environ.get("CYTHON_CACHE_DIR"),
        nthreads=os.cpu_count(),
    )
    for module in modules:
        module.optional = True
    setup(ext_modules=modules, options={"build_ext": {"parallel": os.cpu_count()}})
