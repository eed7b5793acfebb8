"""The background service, as a client starts it: with a listening socket already open."""

import os
import socket
import sys

if __name__ == "__main__":
    if os.fork():  # The client waits for this process only, and so is left with no child.
        os._exit(0)
    from .hosting import serve

    serve(socket.socket(fileno=int(sys.argv[1])), leave_when_idle=True)
