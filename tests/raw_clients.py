"""HTTP and WebSocket clients that read from their socket only when the test tells them to."""

import json
import socket
import struct

from harness import TIMEOUT_S

TEXT, BINARY, CLOSE, PING, PONG = 1, 2, 8, 9, 10
WEBSOCKET_HEADERS = {
    "Connection": "upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def connect_socket(server):
    """Connects with a small receive buffer. Loopback would otherwise buffer several megabytes."""
    host, port = server.address.split(":")
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 10)
    connection.settimeout(TIMEOUT_S)
    connection.connect((host, int(port)))
    return connection


class RawRequest:
    """A GET request whose response has not been read."""

    def __init__(self, server, path, headers=None):
        self.server, self.socket = server, connect_socket(server)
        self.file = self.socket.makefile("rb")
        lines = [
            f"{name}: {value}\r\n" for name, value in {"Host": server.address, **(headers or {})}.items()
        ]
        self.socket.sendall(f"GET {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def read_status(self):
        """Reads the response's header, and returns its status code."""
        status = int(self.file.readline().split()[1])
        while self.file.readline().strip():
            pass
        return status

    def is_open_on_server(self):
        return self.socket.getsockname() in self.server.list_peer_addresses()


class RawWebSocket(RawRequest):
    def __init__(self, server, path):
        subprotocol = {"Sec-WebSocket-Protocol": "foxglove.sdk.v1"} if path == "/foxglove" else {}
        super().__init__(server, path, WEBSOCKET_HEADERS | subprotocol)
        assert self.read_status() == 101

    def send_frame(self, opcode, payload):
        """The mask is zero, so it leaves the payload unchanged."""
        size = len(payload)
        length = bytes([0x80 | size]) if size < 126 else struct.pack(">BQ", 0x80 | 127, size)
        self.socket.sendall(bytes([0x80 | opcode]) + length + bytes(4) + payload)

    def read_message(self):
        """Returns the payload of the next message or close frame, and answers the pings before it."""
        message = b""
        while True:
            flags, size = self.file.read(2)
            if size >= 126:
                size = int.from_bytes(self.file.read(2 if size == 126 else 8))
            payload = self.file.read(size)
            if flags & 0x0F == PING:
                self.send_frame(PONG, payload)
                continue
            message += payload
            if flags & 0x80:
                return message

    def subscribe_to_topic(self, topic):
        """Waits until the Foxglove server advertises `topic`, and subscribes to it."""
        while True:
            for channel in json.loads(self.read_message()).get("channels", []):
                if channel["topic"] == topic:
                    request = {"op": "subscribe", "subscriptions": [{"id": 1, "channelId": channel["id"]}]}
                    return self.send_frame(TEXT, json.dumps(request).encode())
