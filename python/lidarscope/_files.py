"""Reads recordings and cloud files through `lidarscope scan --npz`."""

import os
from collections.abc import Generator

from ._frame import Frame, decode_frame
from ._process import FlagValue, Process, format_flags

LENGTH_BYTES = 8


def read_frames(path: str | os.PathLike[str], **flags: FlagValue) -> Generator[Frame, None, None]:
    """Yields each valid lidar sample of a recording, a cloud file or a directory, in order.

    `flags` are those of `lidarscope scan`, such as `sensor="Drone1.Lidar1"` or `angle_step=0.5`.
    """
    process = Process(["scan", "--npz", *format_flags(flags), "--", path])
    try:
        while length := int.from_bytes(process.stdout.read(LENGTH_BYTES), "little"):
            if len(npz := process.stdout.read(length)) == length:
                yield decode_frame(npz)
        process.stop()
    finally:
        process.kill()
