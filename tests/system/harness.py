"""Runs the built commands and real MPIs the way a user does."""

import os
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parent
PROGRAMS = TESTS / "programs"
BUILD = Path(os.environ.get("MPISAMPLE_BUILD", ROOT / "build")).resolve()
CONDA = Path(os.environ.get("MPISAMPLE_TEST_MPIS", "/var/tmp/mpisample-mpis"))
OLD_GLIBC = Path(os.environ.get("MPISAMPLE_TEST_OLD_GLIBC", "/var/tmp/mpisample-old-glibc"))
OLD_SYSROOT = OLD_GLIBC / "x86_64-conda-linux-gnu/sysroot"
# An emulated machine takes many times as long, so its timeouts are multiplied by this.
SLOWNESS = int(os.environ.get("MPISAMPLE_TEST_SLOWNESS", 1))
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", "HOME=/tmp"]


def need(program):
    """The path of a program, or a skip that names it."""
    return shutil.which(str(program)) or pytest.skip(f"{program} is not installed")


def unprivileged():
    """What to put before a command so that it runs without privilege."""
    return AS_NOBODY if os.geteuid() == 0 else []


def start(command, env=None, **options):
    """Starts a command in a process group of its own, with its output captured."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([str(word) for word in command], env={**os.environ, **(env or {})}, encoding="utf-8",
                            errors="surrogateescape", start_new_session=True, **options)


def run(command, status=0, timeout=120, stdin_text=None, **options):
    """Runs a command to its end and checks its status, unless that is None."""
    if stdin_text is not None:
        options["stdin"] = subprocess.PIPE
    process = start(command, **options)
    try:
        out, err = process.communicate(stdin_text, timeout * SLOWNESS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    assert status is None or process.returncode == status, f"{command} gave {process.returncode}\n{out}\n{err}"
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def peak_megabytes(*command):
    """By GNU time, since a direct child would begin with this large process's peak as its own."""
    run([need("time"), "-f", "%M", "-o", "peak", *command], stdout=subprocess.DEVNULL)
    return int(Path("peak").read_text()) / 1024


@dataclass(frozen=True)
class Mpi:
    name: str
    suffix: str = ""
    prefix: Path = None

    def tool(self, name):
        return need(self.prefix / "bin" / name if self.prefix else name + self.suffix)

    def compiler(self, name="mpicc"):
        return [self.tool(name)] + ([f"-Wl,-rpath,{self.prefix}/lib"] if self.prefix else [])

    def mpirun(self, ranks):
        command = [self.tool("mpirun"), "-n", ranks]
        if self.name == "intel":
            return ["env", f"I_MPI_ROOT={self.prefix}", f"PATH={self.prefix}/bin:{os.environ['PATH']}", *command]
        return command + (["--oversubscribe"] if "openmpi" in self.name else [])


OPENMPI = Mpi("openmpi", suffix=".openmpi")
MPICH = Mpi("mpich", suffix=".mpich")
CONDA_OPENMPI = Mpi("conda-openmpi", prefix=CONDA / "openmpi")
CONDA_MPICH = Mpi("conda-mpich", prefix=CONDA / "mpich")
INTEL_MPI = Mpi("intel", prefix=CONDA / "impi_rt")  # A runtime only: it has IMB-MPI1 and no compiler.
DEBIAN_MPIS = [OPENMPI, MPICH]
COMPILING_MPIS = [*DEBIAN_MPIS, CONDA_OPENMPI, CONDA_MPICH]


class Profile:
    """The output of mpisample-collapse: `stacks` pairs a list of frames with its count."""

    def __init__(self, result):
        self.text, self.messages = result.stdout, result.stderr
        lines = [line.rsplit(" ", 1) for line in self.text.split("\n") if line]
        self.stacks = [(frames.split(";"), int(count)) for frames, count in lines]
        self.total = sum(count for _, count in self.stacks)

    def count_if(self, accept):
        return sum(count for frames, count in self.stacks if accept(frames))

    def count(self, *names):
        """The count of the stacks that hold all of these frames."""
        return self.count_if(lambda frames: all(name in frames for name in names))

    def truncated(self):
        return self.count_if(lambda frames: any(frame.startswith("[truncated") for frame in frames))

    def roots(self):
        return {frames[0] for frames, _ in self.stacks}


def collapse(*arguments, **options):
    return Profile(run(["mpisample-collapse", *arguments], **options))


def flamegraph_pl():
    """Debian keeps flamegraph.pl off the PATH."""
    found = shutil.which("flamegraph.pl") or next(Path("/usr/share/perl5").glob("Devel/**/flamegraph.pl"), None)
    return ["perl", found or pytest.skip("flamegraph.pl is not installed")]
