"""What the tests of containers share: images that are made of this machine's files, and the checks of a job."""

import os
import re
import shutil
from pathlib import Path

from harness import OPENMPI, collapse, run, unprivileged
from recording import RATE, in_order, messages, sample_files

WORKLOAD = ["/opt/workloads", "family", "0.3"]
LATE_RANK = ["/opt/late_rank", "compute", "0.5"]


def as_user():
    """Charliecloud wants to be told the user's name."""
    return [*unprivileged(), "env", "USER=someone", f"HOME={os.getcwd()}"]


def empty_image(*programs):
    """./image, with these programs in /opt, where the machine itself does not have them."""
    image = Path("image").resolve()
    for folder in ("dev", "etc/alternatives", "home", "opt", "proc", "sys", "tmp", "usr", "var/tmp"):
        (image / folder).mkdir(parents=True)
    (image / "tmp").chmod(0o1777)
    for name in ("group", "hosts", "passwd", "resolv.conf"):
        (image / "etc" / name).touch()
    for program in programs:
        shutil.copy(program, image / "opt")
    return image


def add_files(image, *paths, source="/"):
    for path in paths:
        copy = image / Path(path).relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(source) / Path(path).relative_to("/"), copy)


def small_image(*programs):
    """It has a shell, and its own copy of the machine's glibc."""
    image = empty_image(*programs)
    add_files(image, "/bin/sh", *re.findall(r"/\S+", run(["ldd", "/bin/sh"]).stdout))
    return image


def mpi_image(build):
    """Gives an image that lacks only /usr and /etc/alternatives, where MPI is, and the folders to mount there."""
    image = empty_image(build("late_rank.c", mpi=OPENMPI))
    for name in ("bin", "lib", "lib64"):
        (image / name).symlink_to(f"usr/{name}")
    return image, ["/usr", "/etc/alternatives"]


def check_family_was_sampled():
    """The main thread, its thread and its child have whole stacks, with names."""
    profile = collapse("--time", "cpu")
    for frames in (("workloads", "in_thread"), ("workloads", "main", "family", "in_child")):
        assert 0.15 * RATE < profile.count_if(in_order(*frames)) < 0.4 * RATE, profile.text
    cut = profile.count_if(in_order("workloads", "[truncated"))
    assert cut < 0.05 * profile.count("workloads"), profile.text


def run_two_ranks(*command, before=()):
    """Gives mpisample's messages, and whether the ranks had the agent, which alone measures their start-up."""
    shutil.rmtree("mpisample.data", ignore_errors=True)
    # Ranks in different user namespaces may not read each other's memory.
    result = run([*as_user(), "OMPI_MCA_btl_vader_single_copy_mechanism=none", *before, *OPENMPI.mpirun(2),
                  *command])
    assert [path.name for path in sample_files("mpisample.data")] == ["rank-0.mps", "rank-1.mps"]
    profile = collapse("--time", "wall")
    for function in ("extra_work", "MPI_Allreduce"):
        assert profile.count("late_rank", "main", function) > 0.1 * RATE, profile.text
    return messages(result), profile.count("late_rank", "[start-up]") > 0


def order_in(message, image):
    """The command that the message recommends, with these words for IMAGE."""
    [order] = re.findall("`([^`]*)`", message)
    filled_in = {"IMAGE": image, "PROGRAM": LATE_RANK, "...": []}
    return [part for word in order.split() for part in filled_in.get(word, [word])]
