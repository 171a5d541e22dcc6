"""Usage: collects.py [fixed]. Prints the CPU time that the garbage collector took."""
import gc
import sys
import time

spent = 0.0


def clock(phase, _):
    global spent
    spent += time.process_time() * (1 if phase == "stop" else -1)


def make_cells():
    return [[number] for number in range(500000)]


gc.callbacks.append(clock)
if len(sys.argv) > 1:
    gc.disable()
for _ in range(8):
    cells = make_cells()
print(spent)
