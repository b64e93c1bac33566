"""What Codex's SDK starts in place of Codex. It hands its pipes over, for Codex in the sandbox."""

import os
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        socket.send_fds(connection, [b"."], [0, 1, 2])
        os.closerange(0, 3)  # So that the SDK sees them close when Codex ends.
        connection.recv(1)
