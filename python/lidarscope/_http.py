"""An HTTP connection to a server."""

import http.client
import json
import os
import time
from collections.abc import Mapping
from urllib.parse import parse_qs, quote_plus, urlencode, urlsplit

from ._errors import LidarscopeError

# The server closes a connection that is idle for 5 s. A request is never repeated, since it may be a step.
MAX_IDLE_S = 2.0


class Connection:
    def __init__(self, url: str, token: str | None, timeout_s: float) -> None:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https"):
            raise ValueError(f"the URL's scheme is {parts.scheme!r}, but must be http or https")
        connection_type = (
            http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        )
        self._connection = connection_type(parts.netloc, timeout=timeout_s)
        self._address, self._base_path = parts.netloc, parts.path.rstrip("/")
        token = token or parse_qs(parts.query).get("token", [os.environ.get("LIDARSCOPE_TOKEN", "")])[0]
        # The server accepts the token as a browser encodes it in a form.
        encoded_token = quote_plus(token, safe="*").replace("~", "%7E")
        self._headers = {"Authorization": f"Bearer {encoded_token}"} if token else {}
        self._last_response_s = 0.0

    def send_request(self, method: str, path: str, query: Mapping[str, object], body: object = None) -> bytes:
        """Returns the response's body. Parameters in `query` that are None are omitted."""
        parameters = urlencode({name: value for name, value in query.items() if value is not None})
        target = self._base_path + path + (f"?{parameters}" if parameters else "")
        headers = self._headers if body is None else {**self._headers, "Content-Type": "application/json"}
        # NumPy's scalars are not JSON numbers.
        data = None if body is None else json.dumps(body, default=lambda value: value.tolist()).encode()
        if time.monotonic() - self._last_response_s > MAX_IDLE_S:
            self.close()
        # If this request is interrupted, the next one opens another connection.
        self._last_response_s = -MAX_IDLE_S
        try:
            self._connection.request(method, target, data, headers)
            response = self._connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise LidarscopeError(f"{method} {path} on {self._address} failed: {error}") from error
        self._last_response_s = time.monotonic()
        if response.status >= http.client.MULTIPLE_CHOICES:
            is_json = response.getheader("Content-Type") == "application/json"
            message = json.loads(content).get("error") if is_json else None
            raise LidarscopeError(message or f"{response.status} {response.reason}", response.status)
        return content

    def close(self) -> None:
        self._connection.close()
