"""Refuse oversized headers while they arrive. uvicorn's fast parser has no limit of its own."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from jaxdepot.protocol.limits import KIB
from jaxdepot_registry.http.problems import problem_response

HEADER_BYTES = 64 * KIB


class HeaderLimitProtocol(HttpToolsProtocol):
    """HTTP/1.1, with a limit on each run of bytes that is not body: a head, or trailers."""

    _room = HEADER_BYTES

    def data_received(self, data: bytes) -> None:
        """Give the parser no more at a time than the limit has room for."""
        start = 0
        while start < len(data) and not self.transport.is_closing():
            if not self._room:
                self._refuse()
                return
            piece = data[start : start + self._room]
            start += len(piece)
            self._room -= len(piece)
            super().data_received(piece)

    def on_headers_complete(self) -> None:
        """Begin a new count."""
        self._room = HEADER_BYTES
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """Begin a new count."""
        self._room = HEADER_BYTES
        super().on_body(body)

    def on_message_complete(self) -> None:
        """Begin a new count."""
        self._room = HEADER_BYTES
        super().on_message_complete()

    def _refuse(self) -> None:
        detail = f"a request's address and headers may have at most {HEADER_BYTES:,} bytes"
        problem = problem_response(431, "too_large", detail, {"Connection": "close"})
        # While another answer is under way, closing is the only way to refuse.
        if self.cycle is None or self.cycle.response_complete:
            headers = (b"%s: %s" % header for header in problem.raw_headers)
            status = b"HTTP/1.1 431 Request Header Fields Too Large"
            self.transport.write(b"\r\n".join([status, *headers, b"", problem.body]))
        self.transport.close()
