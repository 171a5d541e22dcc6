"""Gives every test the commands on its PATH, a folder of its own, and a compiler."""

import hashlib
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, ROOT, Mpi, need, run

sys.path.append(str(ROOT / "bench"))


def pytest_configure(config):
    """A shell ignores SIGINT in a background job, and the programs under test would inherit that. Parallel workers
    inherit the change, and could not make it: they may run outside their main thread."""
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, Mpi) else None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI must have every part. Only hardware counters may be there or not."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and "hardware counters" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"


@pytest.fixture(scope="session", autouse=True)
def area():
    """A folder that user nobody can reach, with a copy of the product in it."""
    folder = Path(tempfile.mkdtemp(prefix="mpisample-test-"))
    folder.chmod(0o755)
    for part in ("bin", "lib"):
        if (BUILD / part).exists():
            shutil.copytree(BUILD / part, folder / part)
    os.environ.update(PATH=f"{folder}/bin:{os.environ['PATH']}", OMPI_ALLOW_RUN_AS_ROOT="1",
                      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_CC="gcc", OMPI_CXX="g++", OMPI_FC="gfortran",
                      MPICH_CC="gcc", MPICH_CXX="g++", MPICH_FC="gfortran")
    os.environ.pop("DEBUGINFOD_URLS", None)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def work(area, monkeypatch):
    """The test's working directory, which anyone may write to."""
    folder = Path(tempfile.mkdtemp(dir=area))
    folder.chmod(0o777)
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def build(area):
    """build(SOURCE, FLAG..., mpi=None) compiles a file under tests/programs once, and gives the program's path.

    MPISAMPLE_TEST_PROGRAMS names a folder that keeps the programs, so that a guest need not compile what its host has.
    """
    compilers = {".c": ("gcc", "mpicc"), ".cpp": ("g++", "mpicxx"), ".f90": ("gfortran", "mpif90")}
    programs = Path(os.environ.get("MPISAMPLE_TEST_PROGRAMS", area))

    def compile_once(source, *flags, mpi=None):
        folder = programs / f"program-{hashlib.sha1(repr((source, flags, mpi)).encode()).hexdigest()[:8]}"
        program = folder / Path(source).stem
        if program.exists():
            return program
        folder.mkdir(exist_ok=True)
        if Path(source).suffix == ".go":
            run([need("go"), "build", "-o", program, PROGRAMS / source], env={"GOCACHE": str(area / "go-cache")})
        else:
            plain, wrapped = compilers[Path(source).suffix]
            compiler = mpi.compiler(wrapped) if mpi else [need(plain)]
            run([*compiler, "-O2", "-pthread", PROGRAMS / source, "-o", program, *flags, "-ldl"], cwd=folder)
        return program

    return compile_once
