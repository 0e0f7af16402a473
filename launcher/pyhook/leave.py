"""Ends every hook: takes its folder off the path, and gives way to the next sitecustomize."""

import os
import sys


def leave() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    entries = [entry for entry in os.environ.pop("PYTHONPATH", here).split(os.pathsep) if entry != here]
    if entries:
        os.environ["PYTHONPATH"] = os.pathsep.join(entries)
    # If there is no other, the error is the one that Python expects.
    del sys.modules[__name__]
    __import__(__name__)


leave()
