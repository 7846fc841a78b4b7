"""A kernel's bytes on Python's standard streams."""

from typing import TextIO


def write(stream: TextIO, output: bytes) -> None:
    """Puts the bytes there as they are, after whatever was printed before them."""
    if hasattr(stream, "buffer"):
        stream.flush()
        stream.buffer.write(output)
    else:  # a notebook's stream, or a StringIO, takes only text
        stream.write(output.decode(errors="surrogateescape"))
    stream.flush()
