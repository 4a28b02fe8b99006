"""From a registry's Protobuf schemas to descriptors, with no generated classes."""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool

from streambin.formats.schemas.base import Text

# This puts Google's and Confluent's own files into the default pool. Schemas import them with no reference.
importlib.import_module("confluent_kafka.schema_registry.protobuf")

_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_SOURCE = "streambin_schema.proto"
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")


def load(texts: list[Text]) -> tuple[Any, Any]:
    """Return a pool of all the files, and the layout of the last. Each comes after those that it imports."""
    files: dict[str, Any] = {}
    for name, text in texts:
        if _BASE64.fullmatch(text):
            file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(text))
            _add_well_known(list(file.dependency), files)
        else:
            _add_well_known(_IMPORT.findall(text), files)
            file = _compiled(text, files)
        file.name = name
        files.setdefault(name, file)
    pool = descriptor_pool.DescriptorPool()
    for file in files.values():
        pool.Add(file)
    return pool, files[texts[-1].name]


def is_well_known(name: str) -> bool:
    try:
        descriptor_pool.Default().FindFileByName(name)
    except KeyError:
        return False
    return name.startswith(("google/protobuf/", "google/type/", "confluent/"))


def _add_well_known(names: list[str], files: dict[str, Any]) -> None:
    for name in names:
        if name not in files and is_well_known(name):
            known = descriptor_pool.Default().FindFileByName(name)
            _add_well_known([imported.name for imported in known.dependencies], files)
            files[name] = descriptor_pb2.FileDescriptorProto.FromString(known.serialized_pb)


def _compiled(text: str, imported: dict[str, Any]) -> Any:
    """Compile the text of a .proto file, which is all that some registries give."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _SOURCE).write_text(text, encoding="utf-8")
        Path(folder, "in").write_bytes(
            descriptor_pb2.FileDescriptorSet(file=imported.values()).SerializeToString()
        )
        # In this process, protoc would print its complaints and not hand them over.
        protoc = "import sys, grpc_tools.protoc as p; sys.exit(p.main(sys.argv))"
        flags = ["--proto_path=.", "--descriptor_set_in=in", "--descriptor_set_out=out", _SOURCE]
        done = subprocess.run([sys.executable, "-c", protoc, *flags], cwd=folder, capture_output=True)
        if done.returncode:
            raise ValueError(done.stderr.decode(errors="replace").replace(f"{_SOURCE}:", "line "))
        return descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]
