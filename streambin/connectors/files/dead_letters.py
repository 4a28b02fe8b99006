"""The file that keeps the dead letters of a job which names no place for them, and whose broker has none."""

import os
from typing import Any

from streambin.connectors.protocols import Message, Sink
from streambin.errors import StreambinError, option
from streambin.formats import codec
from streambin.snapshots.storage import open_private


class DeadLetterFile(Sink):
    """JSON Lines that are only ever added to, so a kill may repeat some.

    Nobody asked for this file, so it must not get in a job's way. It is made at the first dead letter, for
    its owner alone. It has no position and is opened for each write, so it may be edited or moved at will.
    """

    def __init__(self, path: str) -> None:
        self.name = path

    def open(self, position: Any) -> None:
        return None

    def write(self, messages: list[Message]) -> None:
        lines = b"".join(codec.encode(message.record, "json") + b"\n" for message in messages)
        try:
            with open(self.name, "a+b", opener=open_private) as file:
                if file.tell():
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":  # A killed run left half a line.
                        file.write(b"\n")
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise StreambinError(
                f"cannot write a bad message to {self.name}: {error.strerror or error}; name another place"
                f" for such messages with {option('rejects')}"
            ) from error
