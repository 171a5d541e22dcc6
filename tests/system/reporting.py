"""What the tests of mpisample-report share."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from harness import need, run, start

STATES = ["compute_s", "mpi_wait_s", "mpi_transfer_s", "mpi_reduce_s", "mpi_match_s", "mpi_other_s", "openmp_wait_s",
          "gpu_wait_s", "gpu_launch_s", "gpu_other_s", "io_s", "blocked_s", "unknown_s"]
YIELDING = {"OMPI_MCA_mpi_yield_when_idle": "1"}


def record(mpi, folder, *command, options=(), before=()):
    """Profiles two ranks, and gives the output folder."""
    run([*before, *mpi.mpirun(2), "mpisample", "-o", folder, *options, *command])
    return folder


def report(*arguments, **options):
    return run(["mpisample-report", *arguments], **options)


def report_json(*arguments):
    return json.loads(report(*arguments, "--json").stdout)


def by_name(rows, key="name"):
    return {row[key]: row for row in rows}


@contextmanager
def hanging(mpi, *command):
    """Gives the report on a job of three ranks once that hangs, and kills the job afterwards."""
    job = start([*mpi.mpirun(3), "mpisample", *command], env=YIELDING, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 60
        while '"hung": true' not in report("hang", "--json", status=None).stdout:
            assert time.monotonic() < deadline, report("hang").stdout
            time.sleep(0.3)
        time.sleep(2)  # The ranks write their files in turn.
        yield report_json("hang")
    finally:
        os.kill(job.pid, signal.SIGTERM)
        job.communicate(timeout=60)


@contextmanager
def chromium():
    """A headless browser that reaches no network."""
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in ["headless=new", "window-size=1400,1000", "disable-background-networking", "disable-component-update",
                 "disable-dev-shm-usage", "no-first-run", "host-resolver-rules=MAP * ~NOTFOUND",
                 *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument("--" + flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    browser = webdriver.Chrome(service=webdriver.chrome.service.Service(need("chromedriver")), options=options)
    try:
        yield browser
    finally:
        browser.quit()
