"""Run in a new network namespace as `loopback.py PORT SOCKET COMMAND...`.

It brings loopback up, relays PORT to the mock's socket file, and becomes COMMAND.
"""

import contextlib
import fcntl
import os
import socket
import struct
import sys
import threading

_SET_FLAGS, _UP = 0x8914, 0x1


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _relay(listener, socket_path, parent):
    listener.settimeout(0.2)
    while os.getppid() == parent:
        with contextlib.suppress(TimeoutError):
            client, _ = listener.accept()
            mock = socket.socket(socket.AF_UNIX)
            mock.connect(socket_path)
            for ends in ((client, mock), (mock, client)):
                threading.Thread(target=_copy, args=ends, daemon=True).start()


def main(port, socket_path, *command):
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    listener, parent = socket.create_server(("127.0.0.1", int(port))), os.getpid()
    if os.fork():
        os.execvp(command[0], command)
    os.closerange(0, 3)  # whoever waits for the command's output must not wait for the relay
    _relay(listener, socket_path, parent)


if __name__ == "__main__":
    main(*sys.argv[1:])
