"""Runs a command on a Ferro cluster, and exits with its code: client.py spark://HOST:PORT COMMAND [ARGUMENT...]

This is a second implementation of protocol/SPEC.md, whose rules the comments cite. It has no secret, so it needs a
master on this Linux machine that runs as the same user.
"""

import getpass
import os
import socket
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

MAGIC = b"\x89FERRO\r\n"
VERSION = 1
HEADER = struct.Struct(">BBHII")  # yamux: version, type, flags, stream, length
DATA, WINDOW, PING, GO_AWAY = range(4)
SYN, ACK, FIN, RST = 1, 2, 4, 8
REFUSAL, NOTICE, STATUS, SUBMIT, WATCH = 1, 3, 65, 66, 67  # Message's fields in ferro.proto
FINISHED = 4  # the first of a submission's final states
ESTABLISHED = "01"  # a socket's state in /proc/net/tcp

Read = Callable[[int], bytes]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def read_varint(read: Read) -> int:
    byte = read(1)[0]
    return byte if byte < 128 else byte & 127 | read_varint(read) << 7


def frame(body: bytes) -> bytes:
    return varint(len(body)) + body


def field(number: int, value: int | str | bytes) -> bytes:
    """Encodes one Protocol Buffers field. A message is its fields, joined."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + frame(value.encode() if isinstance(value, str) else value)


class Fields:
    """A decoded message. It keeps the last value of each field, and passes over what nobody asks for (B5)."""

    def __init__(self, body: bytes) -> None:
        self.numbers: dict[int, int] = {}
        self.blobs: dict[int, bytes] = {}
        rest = bytearray(body)
        while rest:
            number, kind = divmod(read_varint(lambda n: take(rest, n)), 8)
            value = {1: 8, 5: 4}.get(kind) or read_varint(lambda n: take(rest, n))
            if kind == 0:
                self.numbers[number] = value
            else:
                self.blobs[number] = take(rest, value)

    def text(self, number: int) -> str:
        return self.blobs.get(number, b"").decode()

    def message(self, number: int) -> "Fields":
        return Fields(self.blobs.get(number, b""))


def take(buffer: bytearray, count: int) -> bytes:
    head = bytes(buffer[:count])
    del buffer[:count]
    return head


def read_frame(read: Read, limit: int) -> Fields:
    length = read_varint(read)
    if length > limit:  # B3
        raise ConnectionError(f"the master sent a frame of {length} bytes")
    return Fields(read(length))


def peer_is_own_user(connection: socket.socket) -> bool:
    """Looks for the connection's other end in Linux's table of sockets (A3)."""

    def entry(address: tuple[str, int]) -> str:
        return f"{int.from_bytes(socket.inet_aton(address[0]), sys.byteorder):08X}:{address[1]:04X}"

    local, remote = entry(connection.getpeername()), entry(connection.getsockname())
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    users = [int(row[7]) for row in rows if row[1].endswith(local) and row[2].endswith(remote) and row[3] == ESTABLISHED]
    return os.geteuid() in users


class Session:
    """A connection to a master, with one stream in use at a time."""

    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        if not address.hostname:
            raise ValueError(f"{url} is not a master's URL: write spark://HOST:PORT")
        self.socket = socket.socket()
        self.socket.connect((address.hostname, address.port or 7077))
        self.file = self.socket.makefile("rb")
        self.stream = -1
        self.unread = bytearray()
        self.socket.sendall(MAGIC + frame(field(1, VERSION) + field(2, VERSION)))
        if self.read_socket(len(MAGIC)) != MAGIC:
            raise ConnectionError(f"{url} is not a Ferro master")
        if refusal := read_frame(self.read_socket, 1 << 10).text(2):
            raise ConnectionError(refusal)
        if not peer_is_own_user(self.socket):
            raise ConnectionError(f"{url} is not your own master on this machine: use `ferro submit`, with the secret")

    def read_socket(self, count: int) -> bytes:
        data = self.file.read(count)
        if len(data) < count:
            raise ConnectionError("the master closed the connection")
        return data

    def read_stream(self, count: int) -> bytes:
        ended = False
        while len(self.unread) < count:
            if ended:
                raise ConnectionError("the master ended the stream too soon")
            _, kind, flags, stream, length = HEADER.unpack(self.read_socket(HEADER.size))
            data = self.read_socket(length) if kind == DATA else b""
            if kind == PING and flags & SYN:
                self.socket.sendall(HEADER.pack(0, PING, ACK, 0, length))
            if data and stream == self.stream:
                self.unread += data
                self.socket.sendall(HEADER.pack(0, WINDOW, 0, stream, length))
            ended = kind == GO_AWAY or stream == self.stream and bool(flags & (FIN | RST))
        return take(self.unread, count)

    def open(self, message: bytes) -> None:
        """Starts a stream with this message, which must fit in the first window of 256 KiB."""
        self.stream += 2
        if len(body := frame(message)) > 256 << 10:
            raise ValueError("the command is over 256 KiB: pass its arguments in a file, or use `ferro submit`")
        self.socket.sendall(HEADER.pack(0, DATA, SYN, self.stream, len(body)) + body)

    def submission(self) -> Fields:
        """Returns the submission in the stream's next Status, and prints the notices that come before it."""
        while True:
            message = read_frame(self.read_stream, 16 << 20)
            if REFUSAL in message.blobs:
                raise ConnectionError(message.message(REFUSAL).text(1))
            if NOTICE in message.blobs:
                print(message.message(NOTICE).text(2), file=sys.stderr)
            if STATUS in message.blobs:
                return message.message(STATUS).message(3)


def run(url: str, command: list[str]) -> int:
    driver = field(1, 1) + field(2, 64)  # cores, MiB
    arguments = b"".join(field(3, argument) for argument in command)
    job = field(1, command[0]) + field(2, getpass.getuser()) + arguments + field(7, field(1, driver))

    session = Session(url)
    session.open(field(SUBMIT, field(2, job)))
    submission_id = session.submission().text(1)
    print(submission_id, flush=True)

    session.open(field(WATCH, field(1, submission_id)))
    while (submission := session.submission()).numbers[4] < FINISHED:
        pass
    if reason := submission.text(5):
        print(reason, file=sys.stderr)
    return submission.numbers[6]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        sys.exit(run(sys.argv[1], sys.argv[2:]))
    except (OSError, ValueError) as error:
        sys.exit(f"client.py: {error}")
