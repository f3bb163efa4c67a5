"""A TCP proxy that injects network faults between a client and the tests' PostgreSQL server."""

import selectors
import socket
import threading
from contextlib import suppress
from typing import Literal

BUFFER_SIZE = 2**16


class FaultInjectingProxy:
    """Forwards connections from `port` to `server_port`, both on the loopback interface."""

    def __init__(self, server_port: int) -> None:
        self._server_address = ("127.0.0.1", server_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._clients: list[socket.socket] = []
        self.port: int = self._listener.getsockname()[1]
        self.study_url: str | None = None
        """The URL of a study behind this proxy. The `proxy` fixture sets it."""
        self.message_to_drop: Literal["commit", "acknowledgement"] | None = None
        """The message of the next write transaction at which the connection is closed."""
        self.is_down = False
        """Whether connections are closed instead of forwarded."""
        self.is_unresponsive = False
        """Whether data is discarded while the connections stay open."""
        self.downloaded_byte_count = 0
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def drop_connections(self) -> None:
        """Disconnect the current clients. New connections are still accepted."""
        for client in self._clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Disconnect the clients and stop listening."""
        self.drop_connections()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept_connections(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._clients.append(client)
                threading.Thread(target=self._handle_connection, args=[client], daemon=True).start()

    def _handle_connection(self, client: socket.socket) -> None:
        with (
            client,
            socket.create_connection(self._server_address) as server,
            selectors.DefaultSelector() as selector,
        ):
            for endpoint in (client, server):
                endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(endpoint, selectors.EVENT_READ)
            with suppress(OSError):
                self._forward_data(client, server, selector)

    def _forward_data(
        self, client: socket.socket, server: socket.socket, selector: selectors.BaseSelector
    ) -> None:
        is_write_transaction = False
        while not self.is_down:
            ready_key, _ = selector.select()[0]
            source = ready_key.fileobj
            data = source.recv(BUFFER_SIZE)
            if not data:
                return
            if b"BEGIN" in data:
                is_write_transaction = b"LOCK" in data
            is_write_commit = source is client and is_write_transaction and b"COMMIT" in data
            if is_write_commit and self.message_to_drop:
                if self.message_to_drop == "acknowledgement":
                    server.sendall(data)
                    server.recv(BUFFER_SIZE)
                self.message_to_drop = None
                return
            if source is server:
                self.downloaded_byte_count += len(data)
            if not self.is_unresponsive:
                destination = server if source is client else client
                destination.sendall(data)
