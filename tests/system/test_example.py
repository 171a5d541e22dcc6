"""The commands of the manual's worked examples, as they stand there."""

import re
from pathlib import Path

from harness import OPENMPI, ROOT, flamegraph_pl, run


def output_of_commands(manual):
    commands = re.findall(r"^    ((?:mpicc|export|mpirun|mpisample-\w+) .*)", manual, re.M)
    Path("examples").symlink_to(ROOT / "examples")
    script = "\n".join(commands).replace("flamegraph.pl", " ".join(map(str, flamegraph_pl())))
    script = script.replace("mpicc", str(OPENMPI.tool("mpicc")))
    script = script.replace("mpirun", f"{OPENMPI.tool('mpirun')} --oversubscribe")
    return " ".join(run(["bash", "-eo", "pipefail", "-c", script], timeout=300).stdout.split())


def test_the_example_of_a_setting_shows_both_algorithms():
    output = output_of_commands((ROOT / "docs/inside.md").read_text().split("\n## ")[1])
    assert "8-15 B bruck pairwise MPI_Alltoall" in output and "1-2 MiB bruck pairwise MPI_Alltoall" in output


def test_the_example_finds_its_cause():
    output = output_of_commands((ROOT / "docs/example.md").read_text())
    assert "Rank 1 is a straggler" in output and "reaction_rate, called from react" in output
    assert "With reaction_rate 10 times as fast" in output
    assert "react._omp_fn.0 react" in output and "./heat --table" in output
    assert "reaction_rate" in Path("blame.svg").read_text()
