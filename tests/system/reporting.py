"""What the tests of mpisample-report share."""

import json
import os
from contextlib import contextmanager

import pytest

from harness import need, run

STATES = ["compute_s", "mpi_wait_s", "mpi_transfer_s", "mpi_reduce_s", "mpi_other_s", "openmp_wait_s", "io_s",
          "blocked_s", "unknown_s"]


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
