"""A machine with no network."""

import socket
from contextlib import contextmanager
from unittest import mock


@contextmanager
def no_network(note):
    """Refuse each name look-up and connection, and tell `note` of it: a library may hide that."""

    def look_up(host, *_, **__):
        note(str(host))
        raise socket.gaierror(socket.EAI_AGAIN, "this machine has no network")

    def connect(self, address, real=socket.socket.connect):
        return real(self, address) if self.family == socket.AF_UNIX else look_up(address[0])

    with (
        mock.patch.object(socket, "getaddrinfo", look_up),
        mock.patch.object(socket.socket, "connect", connect),
    ):
        yield
