"""Usage: python_depth.py LIBRARY FRAMES. Runs sample_gap.c, as a library, under that many different functions."""

import ctypes
import sys
from typing import Any

library = ctypes.CDLL(sys.argv[1])
frames = int(sys.argv[2])
names: dict[str, Any] = {"level_0": lambda: library.main()}
for level in range(1, frames - 1):
    exec(f"def level_{level}():\n    return level_{level - 1}()", names)
names[f"level_{frames - 2}"]()
