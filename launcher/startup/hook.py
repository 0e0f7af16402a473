"""Spares the Python processes of a Spark job three kinds of waste.

The same modules load from the same files. Whatever it does not find as it expects, it leaves alone.
"""

from __future__ import annotations

import _imp
import marshal
import os
import sys
import zipimport

TYPE_CHECKING = False  # Importing typing would cost more than all the rest.
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

HERE = os.path.dirname(__file__)
# Spark's own archives. Users' may lie elsewhere in its home, and a home of Ferro's links to the real one.
HOME = os.environ.get("SPARK_HOME") or os.devnull
FOLDERS = [os.path.join(HOME, name) for name in ("python/lib", "jars")]
SPARK = tuple(os.path.join(spelt, "") for folder in FOLDERS for spelt in (folder, os.path.realpath(folder)))
POLL_SECONDS = 0.02


def keep_compiled(compile_source: Callable[..., CodeType]) -> Callable[..., CodeType]:
    """Python keeps no bytecode for a zip file, so each process compiles PySpark again, twice."""

    def compile_once(path: str, source: bytes, *more: Any) -> CodeType:
        if not path.startswith(SPARK):
            return compile_source(path, source, *more)
        poll_often()
        digest = _imp.source_hash(0, repr((sys.version, sys.flags.optimize, path, more)).encode() + source).hex()
        kept = os.path.join(HERE, digest)
        try:
            with open(kept, "rb") as file:
                stamp, data = file.read(8), file.read()
            if stamp == _imp.source_hash(0, data):  # A crash may have left half a file.
                code: CodeType = marshal.loads(data)
                return code
        except OSError:
            pass
        code = compile_source(path, source, *more)
        try:
            data = marshal.dumps(code)
            with open(os.open(kept, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as out:
                out.write(_imp.source_hash(0, data) + data)
        except OSError:
            pass
        return code

    return compile_once


def keep_listed(read_directory: Callable[[str], object]) -> Callable[[str], object]:
    """Before each task PySpark has Python list its archives again, once for each package in them."""
    listed: dict[object, object] = {}

    def read_once(archive: str) -> object:
        try:
            info = os.stat(archive) if archive.startswith(SPARK) else None
        except OSError:
            info = None
        if info is None:
            return read_directory(archive)
        key = (archive, info.st_ino, info.st_size, info.st_mtime_ns)
        if key not in listed:
            listed[key] = read_directory(archive)
        return listed[key]

    return read_once


def poll_often() -> None:
    """A context that stops waits for its accumulator server, which looks at the flag only once a second."""
    module: Any = sys.modules.get("pyspark.accumulators")
    if not hasattr(module, "_start_update_server") or getattr(module, "select", None) is not sys.modules.get("select", module):
        return  # It has not been loaded yet, or this has been done.
    import functools
    import select
    import socketserver
    import types

    def select_briefly(readers: Any, writers: Any, others: Any, timeout: float | None = None) -> object:
        return select.select(readers, writers, others, POLL_SECONDS if timeout == 1 else timeout)

    module.select = types.SimpleNamespace(**{**vars(select), "select": select_briefly})
    server: Any
    for server in list(vars(module).values()):
        if isinstance(server, type) and issubclass(server, socketserver.BaseServer) and server.__module__ == module.__name__:
            setattr(server, "serve_forever", functools.partialmethod(server.serve_forever, POLL_SECONDS))  # noqa: B010


for name, wrap in ("_compile_source", keep_compiled), ("_read_directory", keep_listed):
    if hasattr(zipimport, name):
        setattr(zipimport, name, wrap(getattr(zipimport, name)))
