"""Apptainer and podman lose the agent. The ring samples their containers, and the order in the message works."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from containers import (LATE_RANK, WORKLOAD, as_user, check_family_was_sampled, mpi_image, order_in, run_two_ranks,
                        small_image)
from harness import need, run
from platforms_compilers import NEWEST
from recording import messages


@pytest.fixture(autouse=True)
def apptainer(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{NEWEST}/apptainer/bin")


@pytest.fixture
def podman(work, monkeypatch):
    """Settings that keep all of its state in folders of the test's, and need neither systemd nor subordinate ids."""
    need("podman")
    need("runc")
    run([*as_user(), "mkdir", "-p", ".config/containers"])
    settings = work / ".config/containers"
    (settings / "containers.conf").write_text('[engine]\nruntime="runc"\ncgroup_manager="cgroupfs"\n'
                                              'events_logger="none"\n')
    (settings / "storage.conf").write_text('[storage]\ndriver="vfs"\n')
    session = Path(run([*as_user(), "mktemp", "-d"]).stdout.strip())
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(session))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    yield
    for path in session.rglob("pause.pid"):  # It holds the user namespace of all containers, and stays.
        os.kill(int(path.read_text()), signal.SIGKILL)
    shutil.rmtree(session)


def owned_by_user(image):
    """podman makes its mount points in the image."""
    run([*as_user(), "cp", "-r", image, "own_image"])
    return Path("own_image").resolve()


def check_one_rank(runtime, *command, before=None):
    result = run([*(as_user() if before is None else before), "mpisample", *command, *WORKLOAD])
    [message] = messages(result)
    assert f"because {runtime} starts them" in message and "ld.so" not in result.stderr
    check_family_was_sampled()


@pytest.mark.parametrize("options", [[], ["--containall"]], ids=["plain", "contained"])
def test_apptainer(build, options):
    check_one_rank("apptainer", need("apptainer"), "exec", *options, small_image(build("record/workloads.c")))


def test_apptainer_with_an_image_file(build):
    """FUSE serves its files, from a process that Apptainer kills, with complaints, if the mount stays busy."""
    before = [] if os.geteuid() == 0 else as_user()  # /dev/fuse may be root's alone.
    run([*before, need("apptainer"), "build", "image.sif", small_image(build("record/workloads.c"))])
    command = ["apptainer", "exec", "--userns", "image.sif"]
    said_alone = run([*before, *command, *WORKLOAD]).stderr.splitlines()
    for options in ([], ["--duration", "1s"]):
        said = run([*before, "mpisample", *options, *command, "/opt/workloads", "computes", "1.2"]).stderr
        assert [line for line in said.splitlines() if not line.startswith("mpisample:")] == said_alone
    check_one_rank("apptainer", *command, before=before)


@pytest.mark.parametrize("options", [[], ["--trace-mpi"]], ids=["sampled", "traced"])
def test_apptainer_with_two_ranks(build, options):
    image, folders = mpi_image(build)
    image = ["--bind", ",".join(folders), image]
    [message], has_agent = run_two_ranks("mpisample", *options, need("apptainer"), "exec", *image, *LATE_RANK)
    assert not has_agent
    assert run_two_ranks(*order_in(message, image)) == ([], True)


@pytest.mark.parametrize("before", [[], ["sh", "-c", 'sleep 1; "$0" "$@"; true']], ids=["alone", "from_a_script"])
def test_podman(build, podman, before):
    image = owned_by_user(small_image(build("record/workloads.c")))
    check_one_rank("podman", *before, "podman", "run", "--rm", "--network=none", "--rootfs", image)


def test_podman_gives_its_exit_status(podman):
    command = ["podman", "run", "--rm", "--network=none", "--rootfs", owned_by_user(small_image())]
    for options in ([], ["--duration", "10ms"]):
        assert run([*as_user(), "mpisample", *options, *command, "/bin/sh", "-c", "echo in; exit 7"], status=7,
                   timeout=30).stdout == "in\n"


def test_podman_with_two_ranks(build, podman, work):
    image, folders = mpi_image(build)
    image = ["--rm", "--network=host", "--pid=host", f"--workdir={work}",
             *(f"--volume={folder}:{folder}" for folder in [*folders, "/tmp", "/dev/shm"]),
             "--rootfs", owned_by_user(image)]
    same_user = ["podman", "unshare"]  # PMIx refuses a rank whose uid is not mpirun's.
    [message], has_agent = run_two_ranks("mpisample", "podman", "run", "--env-host", *image, *LATE_RANK,
                                         before=same_user)
    assert not has_agent
    further_messages, has_agent = run_two_ranks(*order_in(message, image), before=same_user)
    # podman's own seccomp filter may forbid perf events.
    assert has_agent and all("seccomp filter" in message for message in further_messages)
