"""What MPI did at each call site of a default run: counts, sizes, algorithms, transports and queues."""

import json
import re
from pathlib import Path

import pytest
from pytest import approx

from harness import (COMPILING_MPIS, CONDA_MPICH, CONDA_OPENMPI, DEBIAN_MPIS, INTEL_MPI, MPICH, OPENMPI, ROOT, need,
                     run)
from reporting import report, report_json

MELT = Path("/usr/share/lammps/examples/melt/in.melt")


@pytest.fixture
def record(work, build):
    def record_sites(mpi, mode, *options, ranks=2, settings=(), folder="run"):
        program = build("sites.c", "-g", mpi=mpi)
        job = run(["env", *settings, *mpi.mpirun(ranks), "mpisample", "-o", folder, *options, program, mode])
        return job.stderr
    return record_sites


def sites_of(call, *arguments):
    return [site for site in report_json("calls", *arguments)["sites"] if site["call"] == call]


@pytest.mark.parametrize("options", [[], ["--trace-mpi"]], ids=["default", "traced"])
@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_a_site_has_its_sizes(record, mpi, options):
    record(mpi, "sizes", *options)
    [site] = sites_of("MPI_Alltoall", "run")
    assert (site["caller"], Path(site["file"]).name, site["calls"]) == ("transpose", "sites.c", 1020)
    assert "MPI_Alltoall(" in Path(site["file"]).read_text().splitlines()[site["line"] - 1]
    assert [(size["min_bytes"], size["max_bytes"], size["calls"]) for size in site["sizes"]] == [
        (8, 15, 1000), (1 << 20, (2 << 20) - 1, 20)]
    assert site["bytes"] == 2 * (1000 * 8 + (20 << 20))
    assert site["total_s"] == approx(sum(size["total_s"] for size in site["sizes"])) and site["total_s"] > 0
    assert all(size["algorithm"] for size in site["sizes"])
    assert re.search(r"1000 .* 8-15 B .*\n +\S+ \S+ +20 .* 1-2 MiB", report("calls", "run").stdout)


def test_a_site_lies_beyond_the_wrappers(record):
    record(OPENMPI, "wrappers")

    def callers(*options):
        return {site["caller"]: (site["calls"], site["bytes"]) for site in sites_of("MPI_Allreduce", *options, "run")}

    assert callers() == callers("--depth", 3) == {"norm": (400, 1600), "histogram": (200, 800000)}
    assert callers("--depth", 1) == {"sum": (600, 801600)} and set(callers("--depth", 2)) == {"checked_sum"}
    assert {site["wrapper"] for site in sites_of("MPI_Allreduce", "run")} == {"sum"}
    assert re.search(r"norm \(sites.c:\d+\) via sum", report("calls", "run").stdout)


def test_more_stacks_than_the_table_holds_are_all_counted(record):
    record(OPENMPI, "varying", ranks=1)
    assert [(site["caller"], site["calls"]) for site in sites_of("MPI_Bcast", "run")] == [("on_varying_stack", 10000)]


def test_python_lines_share_their_calls_as_estimates(work):
    Path("job.py").write_text("from mpi4py import MPI\nimport array\ndata = array.array('d', [0] * 100000)\n"
                              "def reduce_all():\n    for _ in range(2000):\n"
                              "        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, data)\nreduce_all()\n")
    run([*OPENMPI.mpirun(2), "mpisample", "/usr/bin/python3", "job.py"])
    [site] = sites_of("MPI_Allreduce")
    assert (site["caller"], site["line"], site["calls"], site["estimated"]) == ("py::reduce_all:job.py", 6, 4000, True)


def test_several_python_lines_share_only_their_time(work):
    Path("job.py").write_text("from mpi4py import MPI\nimport array\ndata = array.array('d', [0] * 200000)\n"
                              "def small():\n    for _ in range(50000):\n"
                              "        MPI.COMM_WORLD.Bcast([data, 1, MPI.DOUBLE])\n"
                              "def large():\n    for _ in range(1000):\n        MPI.COMM_WORLD.Bcast(data)\n"
                              "small()\nlarge()\n")
    run([*OPENMPI.mpirun(2), "mpisample", "/usr/bin/python3", "job.py"])
    [site] = sites_of("MPI_Bcast")
    assert (site["caller"], [size["calls"] for size in site["sizes"]]) == ("[Python]", [100000, 2000])
    assert {line["caller"] for line in site["python_lines"]} == {"py::small:job.py", "py::large:job.py"}
    assert sum(line["total_s"] for line in site["python_lines"]) == approx(site["total_s"])


def test_a_persistent_collective_has_the_size_of_its_block(record):
    record(MPICH, "persistent")
    assert [(size["min_bytes"], size["bytes"]) for size in sites_of("MPI_Start", "run")[0]["sizes"]] == [(512, 4000)]


def assert_counts_equal_those_of_a_tool(build, mpi, command, *settings):
    tool = build("pmpi_counter.c", "-shared", "-fPIC", mpi=MPICH if mpi == INTEL_MPI else mpi)
    run([*mpi.mpirun(2), "mpisample", "env", f"LD_PRELOAD={tool}", *settings, *command], timeout=300)
    sites = report_json("calls", "--by-rank")["sites"]
    assert not [site for site in sites if site["caller"].startswith("MPI_") and site["call"] == "MPI_Allreduce"]
    for rank in (0, 1):
        theirs = json.loads(Path(f"counted-{rank}.json").read_text())
        ours = {call: [sum(site[key] for site in sites if (site["rank"], site["call"]) == (rank, call))
                       for key in ("calls", "bytes")] for call in theirs}
        assert ours == theirs and sum(calls for calls, _ in theirs.values()) > 500


@pytest.mark.parametrize("mpi", COMPILING_MPIS)
def test_counts_equal_those_of_a_pmpi_tool(work, build, mpi):
    assert_counts_equal_those_of_a_tool(build, mpi, [build("sites.c", "-g", mpi=mpi), "messages"])


def test_counts_of_lammps_equal_those_of_a_pmpi_tool(work, build):
    assert_counts_equal_those_of_a_tool(build, OPENMPI, [need("lmp"), "-in", MELT, "-log", "none"])


def imb(iterations):
    return [INTEL_MPI.tool("IMB-MPI1"), "-iter", iterations, "-iter_policy", "off", "-msglog", "10:18", "PingPong",
            "Exchange", "Sendrecv", "Allreduce", "Alltoall", "Allgather", "Bcast"]


def test_counts_of_imb_equal_those_of_a_pmpi_tool(work):
    # It is linked with no MPI, and so takes the one of the program.
    flags = run([need("pkg-config"), "--cflags-only-I", "mpich"]).stdout.split()
    run(["gcc", "-shared", "-fPIC", *flags, ROOT / "tests/programs/pmpi_counter.c", "-o", "counter.so"])
    assert_counts_equal_those_of_a_tool(lambda *_, mpi: Path("counter.so").resolve(), INTEL_MPI, imb(20))


def test_time_in_an_mpi_without_names_is_divided(work):
    run([*INTEL_MPI.mpirun(2), "mpisample", *imb(300)], timeout=300)
    summary = report_json("summary")
    for rank in summary["ranks"]:
        other_s = rank["mpi_other_s"] - rank["mpi_init_finalize_s"]
        assert other_s <= 0.05 * (rank["mpi_wait_s"] + rank["mpi_transfer_s"] + rank["mpi_reduce_s"] + other_s)
    # It polls its sockets too, which is no finding.
    assert "shared memory" in [transport["name"] for transport in summary["transports"]]
    assert "slow_transport" not in [finding["kind"] for finding in summary["findings"]]
    assert sites_of("MPI_Alltoall")[0]["setting"] == "I_MPI_ADJUST_ALLTOALL=NUMBER"


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_one_sided_calls_move_data(record, mpi):
    record(mpi, "puts")
    for rank in report_json("summary", "run")["ranks"]:
        assert rank["mpi_other_s"] - rank["mpi_init_finalize_s"] < 0.5 * (rank["mpi_transfer_s"] + rank["mpi_wait_s"])
    rows = report_json("messages", "run")["one_sided"]
    assert [(row["origin"], row["target"], row["puts"], row["put_bytes"]) for row in rows] == [
        (0, 1, 2000, 2000 << 18), (1, 0, 2000, 2000 << 18)]


# By their numbers, from 1.
OPEN_MPI_ALGORITHMS = {
    "Alltoall": "basic_linear pairwise bruck linear_sync two_procs".split(),
    "Allreduce": "basic_linear nonoverlapping recursivedoubling ring ring_segmented redscat_allgather".split(),
    "Bcast": ("basic_linear chain pipeline split_bintree bintree binomial knomial scatter_allgather "
              "scatter_allgather_ring").split(),
    "Allgather": "basic_linear bruck recursivedoubling ring neighborexchange two_procs".split()}
MPICH_ALGORITHMS = {
    "Alltoall": "brucks pairwise scattered nb".split(),
    "Allreduce": "recursive_doubling reduce_scatter_allgather smp nb".split(),
    "Bcast": "binomial scatter_recursive_doubling_allgather smp nb scatter_ring_allgather".split(),
    "Allgather": "brucks recursive_doubling ring nb".split()}


def algorithms_named(record, mpi, forced, choice_of, ranks):
    """Uses the settings that the report itself gives."""
    if not Path("plain").exists():
        record(mpi, "once", folder="plain")
    settings = [word.replace("NUMBER", str(choice_of(call))).replace("NAME", str(choice_of(call)))
                for call in forced for word in sites_of(f"MPI_{call}", "plain")[0]["setting"].split()]
    # Without segments, the segmented ring is the plain one.
    settings.append("OMPI_MCA_coll_tuned_allreduce_algorithm_segmentsize=1024")
    if "smp" in forced.values():
        settings.append("MPIR_CVAR_NUM_CLIQUES=2")  # It needs several nodes.
    folder = f"{'-'.join(forced.values())}-{ranks}"
    record(mpi, "once", ranks=ranks, settings=settings, folder=folder)
    sites = report_json("calls", folder)["sites"]
    return {site["call"][4:]: site["sizes"][0]["algorithm"] for site in sites if site["call"][4:] in forced}


@pytest.mark.parametrize("mpi", [OPENMPI, CONDA_OPENMPI])
def test_each_algorithm_of_open_mpi_is_named_from_one_call(record, mpi):
    for number in range(1, 10):
        wanted = {call: names[number - 1] for call, names in OPEN_MPI_ALGORITHMS.items() if number <= len(names)}
        for ranks in (2, 4):
            forced = {call: name for call, name in wanted.items() if (name == "two_procs") == (ranks == 2)}
            if forced:
                assert algorithms_named(record, mpi, forced, lambda _, each=number: each, ranks) == forced


@pytest.mark.parametrize("mpi", [MPICH, CONDA_MPICH])
def test_the_algorithms_of_mpich_are_named_from_one_call(record, mpi):
    for place in range(5):
        forced = {call: names[place] for call, names in MPICH_ALGORITHMS.items() if place < len(names)}
        named = algorithms_named(record, mpi, forced, forced.get, 4)
        assert {call: (name or "").rstrip("?") for call, name in named.items()} == forced


def test_the_algorithm_is_that_on_which_the_library_settles(record):
    """MPICH turns to its own shared memory after a communicator's first few collectives."""
    record(CONDA_MPICH, "often")
    for call in ("MPI_Bcast", "MPI_Allreduce"):
        assert sites_of(call, "run")[0]["sizes"][0]["algorithm"] == "release_gather"


def test_rare_sizes_and_other_operations_have_their_algorithms(record):
    record(OPENMPI, "changing")
    for call in ("MPI_Alltoallv", "MPI_Bcast"):
        assert [bool(size["algorithm"]) for size in sites_of(call, "run")[0]["sizes"]] == [True, True]
    assert len(sites_of("MPI_Allreduce", "run")[0]["sizes"][0]["algorithm"].split(", ")) == 2


def test_two_algorithms_stand_side_by_side(record):
    for number in (2, 3):
        record(OPENMPI, "sizes", folder=str(number), settings=[
            "OMPI_MCA_coll_tuned_use_dynamic_rules=1", f"OMPI_MCA_coll_tuned_alltoall_algorithm={number}"])
    rows = report_json("diff", "--function", "MPI_Alltoall", "2", "3")["sites"]
    assert sorted((row["caller"], row["min_bytes"], row["calls_after"], row["algorithm_before"], row["algorithm_after"])
                  for row in rows) == [("transpose", 8, 1000, "pairwise", "bruck"),
                                       ("transpose", 1 << 20, 20, "pairwise", "bruck")]


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_the_messages_of_a_default_run_equal_those_of_a_trace(record, mpi):
    record(mpi, "messages")
    record(mpi, "messages", "--trace-mpi", folder="traced")
    counted, traced = report_json("messages", "run"), report_json("messages", "traced")
    for key in ("messages", "bytes", "received", "sizes"):
        assert counted[key] == traced[key]
    assert [(pair["sender"], pair["receiver"], pair["messages"], pair["bytes"]) for pair in counted["pairs"]] == [
        (0, 1, 3000, 3200000), (1, 0, 3000, 3200000)]
    assert counted["lateness_estimated"] and not traced["lateness_estimated"] and counted["queues"] == []


@pytest.mark.parametrize("command", ["calls", "messages"])
def test_counts_have_no_window(record, command):
    record(OPENMPI, "wrappers")
    assert "--trace-mpi" in report(command, "--from", 0.1, "run", status=1).stderr


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_a_flood_of_unexpected_messages_is_found(record, mpi):
    warnings = record(mpi, "flood", "--count", "mpi:pml_ob1_unexpected_msgq_length")
    summary = report_json("summary", "run")
    finding = summary["findings"][0]
    assert (finding["kind"], finding["ranks"], finding["function"]) == ("matching", [1], "drain")
    assert summary["ranks"][1]["mpi_match_s"] > 10 * summary["ranks"][0]["mpi_match_s"]
    [queue] = report_json("messages", "run")["queues"]
    assert (queue["rank"], queue["sender"]) == (1, 0) and queue["send_site"].startswith("send_all (sites.c:")
    assert 0.98 * 8000 < queue["unexpected"] <= 8000 and f"at least {queue['unexpected']} messages" in finding["text"]
    assert max(point["unexpected"] for point in queue["over_time"]) == queue["unexpected"]
    if mpi == OPENMPI:
        deepest = summary["mpi_variables"][0]
        # The message of the barrier that follows may be in the queue too.
        assert deepest["rank"] == 1 and deepest["largest"] in (7999, 8000)
    else:
        assert "no such variable" in warnings and summary["mpi_variables"] == []


def test_a_flood_that_is_received_in_order_is_no_finding(record):
    record(OPENMPI, "flood-in-order")
    assert "matching" not in [finding["kind"] for finding in report_json("summary", "run")["findings"]]


def test_receives_that_are_posted_early_are_counted(record):
    record(OPENMPI, "posted")
    [queue] = report_json("messages", "run")["queues"]
    assert queue["rank"] == 1 and 0.98 * 8000 < queue["posted"] <= 8000 and queue["unexpected"] == 0


@pytest.mark.parametrize("mode", ["posted-late", "cancels"])
def test_receives_that_are_matched_or_cancelled_are_in_no_queue(record, mode):
    record(OPENMPI, mode, "--count", "mpi:pml_ob1_posted_recvq_length", "--count", "mpi:pml_ob1_unexpected_msgq_length")
    [queue] = report_json("messages", "run")["queues"]
    assert queue["rank"] == 1 and 0.98 * 8000 < queue["unexpected"] <= 8000 and queue["posted"] == 0
    assert len({variable["name"] for variable in report_json("summary", "run")["mpi_variables"]}) == 2


def test_both_sends_that_could_fill_a_queue_are_named(record):
    record(OPENMPI, "two-sends")
    [queue] = report_json("messages", "run")["queues"]
    assert sorted(queue[key].startswith("send_early") for key in ("send_site", "other_send_site")) == [False, True]


def test_the_variables_of_an_mpi_are_listed():
    assert "mpi:pml_ob1_unexpected_msgq_length" in run(["mpisample", "--list-events"]).stdout


@pytest.mark.parametrize("mpi, setting", [(OPENMPI, "OMPI_MCA_btl=tcp,self"), (MPICH, "UCX_TLS=tcp,self")])
def test_tcp_within_a_host_is_a_finding(record, mpi, setting):
    def kinds(folder):
        return [finding["kind"] for finding in report_json("summary", folder)["findings"]]

    record(mpi, "steady", settings=[setting, "OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo"])
    record(mpi, "steady", folder="usual")
    assert report_json("summary", "run")["transports"][0]["name"] == "TCP"
    assert "slow_transport" in kinds("run") and "slow_transport" not in kinds("usual")
