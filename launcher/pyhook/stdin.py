"""Gives a Python driver the stdin of its JVM, in place of a pipe that never delivers or ends."""

import _socket
import os
import sys


def take_stdin() -> None:
    back, shim = os.open(".", os.O_RDONLY), _socket.socket(_socket.AF_UNIX)
    try:
        os.chdir(os.path.dirname(__file__))  # A socket's address is too short for a whole path.
        shim.connect("stdin")
        for _, _, data in shim.recvmsg(1, _socket.CMSG_LEN(4))[1]:
            stdin = int.from_bytes(data, sys.byteorder)
            os.dup2(stdin, 0)
            os.close(stdin)
    finally:
        os.fchdir(back)
        os.close(back)
        shim.close()


try:
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # Only the driver has it. PySpark's workers need their pipe.
        take_stdin()
except OSError:
    pass
