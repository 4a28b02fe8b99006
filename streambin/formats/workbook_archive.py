"""What openpyxl does not tell or cannot read of the zip archive that a workbook is."""

import re
import shutil
import zipfile
from typing import IO

_CHUNK = 1 << 20
_STRICT_NAME = re.compile(rb"""(=["'])http://purl\.oclc\.org/ooxml/(\w+)/""")
_USUAL_NAME = rb"\1http://schemas.openxmlformats.org/\2/2006/"
_CALCULATE_ON_LOAD = re.compile(rb"""\bfullCalcOnLoad=["'](?:1|true)""")
_FORMULA_END = re.compile(rb"</(?:\w{1,20}:)?f>")
_LONGEST_TAG = 32


def is_strict(archive: zipfile.ZipFile) -> bool:
    """Tell whether a workbook was saved as Strict Open XML."""
    return _STRICT_NAME.search(_settings(archive)) is not None


def copy_as_usual(archive: zipfile.ZipFile, to: IO[bytes]) -> None:
    """Copy a Strict workbook with the usual namespaces, which are all that keeps openpyxl from reading it."""
    with zipfile.ZipFile(to, "w") as copy:
        for name in archive.namelist():
            with archive.open(name) as part, copy.open(name, "w", force_zip64=True) as new:
                new.write(_STRICT_NAME.sub(_USUAL_NAME, part.read(_CHUNK)))  # A part declares them first.
                shutil.copyfileobj(part, new)


def awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """Tell whether a workbook has formulas, and asks whoever opens it to calculate them.

    openpyxl says that every workbook asks so, since that is what it writes itself.
    """
    if not _CALCULATE_ON_LOAD.search(_settings(archive)):
        return False
    return any(_has_a_formula(archive, name) for name in archive.namelist() if "worksheets/" in name)


def _settings(archive: zipfile.ZipFile) -> bytes:
    name = next((name for name in archive.namelist() if name.endswith("workbook.xml")), None)
    return b"" if name is None else archive.read(name)


def _has_a_formula(archive: zipfile.ZipFile, name: str) -> bool:
    with archive.open(name) as part:
        end = b""
        while chunk := part.read(_CHUNK):
            if _FORMULA_END.search(end + chunk):
                return True
            end = chunk[-_LONGEST_TAG:]
    return False
