"""Usage: launcher.py NODE COMMAND... Starts two workers of four, with the variables that torchrun sets."""
import os
import subprocess
import sys

workers = [subprocess.Popen(sys.argv[2:], env={
    **os.environ, "RANK": str(2 * int(sys.argv[1]) + local), "LOCAL_RANK": str(local), "WORLD_SIZE": "4",
    "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "first", "MASTER_PORT": "29500", "TORCHELASTIC_RUN_ID": "none"})
    for local in range(2)]
sys.exit(max(worker.wait() for worker in workers))
