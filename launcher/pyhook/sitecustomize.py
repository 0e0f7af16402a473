"""Runs the hook in this folder, takes the folder off the path, and gives way to the next sitecustomize.

Any Python that a JVM starts may get here, so this file keeps to what all of them can read.
"""

import os
import sys

here, this = os.path.dirname(__file__), sys.modules.pop(__name__)  # Python 2 empties a module that nobody holds.
try:
    if sys.hexversion >= 0x3080000:
        __import__("_ferro_hook")
        del sys.modules["_ferro_hook"]
finally:
    sys.path[:] = [entry for entry in sys.path if entry != here]
    entries = [entry for entry in os.environ.pop("PYTHONPATH", here).split(os.pathsep) if entry != here]
    if entries:
        os.environ["PYTHONPATH"] = os.pathsep.join(entries)
    __import__(__name__)  # If there is no other, the error is the one that Python expects.
