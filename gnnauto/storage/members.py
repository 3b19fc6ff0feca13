"""Reading a zip archive in memory that its real size bounds, whatever sizes it declares."""

import io
import math
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

_FREE_BYTES = 2**21
_MOST_COMPRESSION = 30
_NESTED = (".skops", ".npz")
_HEADERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}
# Ranges and empty arrays take no room in a file however long they are, but may be looped over.
MOST_UNSTORED_ITEMS = 10**6


def room_for(file_size: int) -> int:
    """Give the bytes to which a file may unpack. `save` compresses no further than this."""
    return _FREE_BYTES + _MOST_COMPRESSION * file_size


def unpacked_size(archive: ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def check_members(archive: ZipFile, room: int) -> int:
    """Refuse an archive that unpacks to more than `room` bytes; give the room that is left."""
    if (room := room - unpacked_size(archive)) < 0:
        raise ValueError("it would unpack to far more than a model of its size")
    for member in archive.infolist():
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError(f"{member.filename} is compressed in an unknown way")
    for member in archive.infolist():
        if member.filename.endswith(_NESTED):
            room = check_members(ZipFile(io.BytesIO(read_member(archive, member.filename))), room)
        elif member.filename.endswith(".npy"):
            with archive.open(member) as stream:
                _check_array(stream, member.file_size)
    return room


def read_member(archive: ZipFile, name: str) -> bytes:
    # `ZipFile.read` would inflate all that is there before it cuts to the declared size.
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size)


def _check_array(stream: IO[bytes], size: int) -> None:
    """NumPy allocates the declared shape, and zip checks only a member that is read in full."""
    shape, _, dtype = _HEADERS[np.lib.format.read_magic(stream)](stream)
    if math.prod(shape) * dtype.itemsize != size - stream.tell():
        raise ValueError(f"an array of shape {shape} has {size:,} bytes")
