"""Rank 1 alone builds a table in each step, and the other waits for it."""

import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def build_table():
    end = time.thread_time() + 0.04
    while time.thread_time() < end:
        sum(i * i % 7 for i in range(20000))


def step():
    if world.rank == 1:
        build_table()
    world.allreduce(1.0)


for _ in range(20):
    step()
