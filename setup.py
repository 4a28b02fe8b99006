"""Compiles each module that has a .pxd beside it. Without a C compiler they run as plain Python."""

import gc
import os
import re
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# One copy of Cython's support for memoryviews, in place of one in each module.
SHARED = "streambin.core._cyutility"
OFF = ["boundscheck", "wraparound", "initializedcheck", "annotation_typing", "auto_pickle", "binding"]
OFF += ["optimize.unpack_method_calls", "emit_code_comments", "show_performance_hints"]
FLAGS = [  # for GCC and Clang
    "-ffp-contract=off",  # a fused multiply-add would round differently from Python
    "-fno-math-errno",  # a `log` that may set errno makes the loop around it load everything again
    "-fno-plt",  # one jump fewer in each call to Python
    "-g0",  # debug information is slow to make, and large
    "-Wno-all",  # Python asks for warnings, whose search in generated C takes a tenth of the compiler's time
    "-Wno-attributes",  # each compiler knows only its own attribute in UNOPTIMISED
    "-DCYTHON_VECTORCALL_TPNEW=0",  # a second way to make each class's objects, which we seldom do
]

# Most of Cython's C starts a module, parses arguments or calls Python, and optimising it doubles the time of
# the build. So we optimise only the functions that a .pxd declares (`__pyx_f_`), less those that SELDOM run,
# and the few wrappers and helpers of Cython's that a profile finds on the path of EVERY_ROW.
# A name that these patterns get wrong costs time, and changes no result.
SELDOM = r"admit|reserve|become|absorb|follow_tables"
EVERY_ROW = (
    r"(_row|learn|predict|GetAttrStr)\b|MEMVIEW|NewRef|Bool_From|IsTrue|AsSsize_t|TypeTest|IsSubtype|FastCall"
    r"|etItemInt|dict_iter|Dict_GetItem|Contains|ListComp|List_Append|CompareIntInt|Compare\w+_int_object"
)
COLD_NAME = rf"__pyx_f_\w+_(?:{SELDOM})|__[Pp]yx_(?!f_|\w*(?:{EVERY_ROW}))\w+"
COLD_FUNCTION = re.compile(rf"^ *static (CYTHON_INLINE )?(?=[\w *]+\n?\b(?:{COLD_NAME})\()", re.MULTILINE)
# Without `inline`, GCC would also compile those that nothing calls. With a frame pointer here, it would
# keep that register from the optimised functions too.
UNOPTIMISED = 'static inline __attribute__((optimize("O0,omit-frame-pointer"), optnone, unused)) '


def mark_cold_functions(source):
    """Return the path of a marked copy. One that is current keeps its date, and is not compiled again."""
    copy = Path(source).with_suffix(".marked.c")
    text = COLD_FUNCTION.sub(UNOPTIMISED, Path(source).read_text("utf-8"))
    if not copy.exists() or copy.read_text("utf-8") != text:
        copy.write_text(text, "utf-8")
    return str(copy)


class Build(build_ext):
    """Runs Cython only for a build, since pip also runs this file twice to read the metadata."""

    def build_extensions(self):
        self.parallel = self.parallel or os.cpu_count()
        gc.set_threshold(100_000)  # the collector would walk Cython's syntax trees again and again
        Path("build").mkdir(exist_ok=True)
        translated = cythonize(
            self.extensions,
            compiler_directives=dict.fromkeys(OFF, False) | {"infer_types": True, "cdivision": True},
            shared_utility_qualified_name=SHARED,
            build_dir="build",
            cache=os.environ.get("CYTHON_CACHE_DIR"),
            nthreads=self.parallel,
        )
        sources = {module.name: module.sources for module in translated}
        for module in self.extensions:
            module.sources = sources[module.name]
        super().build_extensions()

    def build_extension(self, module):
        if self.compiler.compiler_type != "msvc":
            if module.name == SHARED:
                module.extra_compile_args = [*FLAGS, "-O1"]
            else:
                # Many Pythons are built with -O2, at which our loops take a tenth more instructions.
                module.extra_compile_args = [*FLAGS, "-O3"]
                module.sources = [mark_cold_functions(source) for source in module.sources]
        super().build_extension(module)


if __name__ == "__main__":
    files = {SHARED: "build/_cyutility.c"}
    # The largest go first, so that no core is left alone with one at the end.
    for path in sorted(Path("streambin").rglob("*.pxd"), key=lambda path: (-path.stat().st_size, path)):
        files[".".join(path.with_suffix("").parts)] = path.with_suffix(".py").as_posix()
    optional = "CIBUILDWHEEL" not in os.environ  # a wheel that is made for others must be compiled
    setup(
        ext_modules=[Extension(name, [file], optional=optional) for name, file in files.items()],
        cmdclass={"build_ext": Build},
    )
