"""Usage: mixed.py HELPER_LIBRARY. Spends time in every way in which Python and native frames alternate."""

import ctypes
import sys
import threading
import time

helper = ctypes.CDLL(sys.argv[1])


def spin():
    end = time.thread_time() + 0.08
    while time.thread_time() < end:
        for _ in range(20000):
            pass


class Mesh:
    def __init__(self):
        spin()  # in __init__

    def order(self):
        helper.spin_in_c(80)  # in order


def größe_网():
    spin()


def produce():
    spin()
    yield 1


def consume():
    return sum(produce())


def called_back():
    spin()


def through_c():
    helper.call_back(ctypes.CFUNCTYPE(None)(called_back))


def nap():
    time.sleep(0.3)


def in_thread():
    spin()
    nap()


def main():
    Mesh().order()
    größe_网()
    consume()
    through_c()
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()


main()
