"""Usage: python_depth.py LIBRARY FRAMES. Runs stolen_time.c, as a library, under that many different functions."""

import ctypes
import sys
from typing import Any

library = ctypes.CDLL(sys.argv[1])
frames = int(sys.argv[2])
names: dict[str, Any] = {"level_0": lambda: library.main(3, (ctypes.c_char_p * 3)(b"", b"0.1", b"0.5"))}
for level in range(1, frames - 1):
    exec(f"def level_{level}():\n    return level_{level - 1}()", names)
names[f"level_{frames - 2}"]()
