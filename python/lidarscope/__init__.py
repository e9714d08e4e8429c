"""Lidar samples as NumPy arrays: from AirSim, the built-in simulator, recordings and cloud files.

The `lidarscope` binary does all the work. This package starts it, calls its HTTP API, and reads its output.
"""

from ._errors import LidarscopeError
from ._files import read_frames
from ._frame import Frame, Scan
from ._server import Server, join_server, start_server

__all__ = ["Frame", "LidarscopeError", "Scan", "Server", "join_server", "read_frames", "start_server"]
