"""--trace-mpi, the messages report and the OTF2 export, on real MPIs."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import (BUILD, COMPILING_MPIS, CONDA_MPICH, CONDA_OPENMPI, DEBIAN_MPIS, INTEL_MPI, MPICH, OPENMPI,
                     PROGRAMS, ROOT, collapse, need, run, unprivileged)

TRAFFIC = "mpi_trace/traffic.c"
TOOL = "mpi_trace/tool.c"

# The scene `variety`: each tag is also the number of ints, and maps to the number of messages from rank 0 to rank 1.
VARIETY = {1: 1, 2: 1, 3: 1, 4: 1, 5: 1, 6: 1, 7: 1, 8: 3, 9: 400, 10: 1, 11: 1, 12: 1}
# Bytes out and in, summed over its three ranks.
VARIETY_COLLECTIVES = {"MPI_Bcast": (20, 40), "MPI_Gatherv": (24, 24), "MPI_Scatter": (24, 24),
                       "MPI_Alltoall": (144, 144), "MPI_Reduce_scatter": (72, 24), "MPI_Iallgather": (60, 180),
                       "MPI_Neighbor_alltoall": (144, 144)}
COUNTS = {"MPI_Init_thread": 2, "MPI_Comm_rank": 2, "MPI_Comm_size": 2, "MPI_Irecv": 200, "MPI_Issend": 200,
          "MPI_Waitall": 200, "MPI_Allreduce": 14, "MPI_Wtime": 4, "MPI_Finalize": 2}


def trace(mpi, ranks, *command, options=()):
    return run([*mpi.mpirun(ranks), "mpisample", "--trace-mpi", *options, *command])


def trace_unchanged(mpi, ranks, *command):
    """Traces a program, and checks that it prints what it does by itself."""
    alone = run([*mpi.mpirun(ranks), *command]).stdout
    assert alone and sorted(trace(mpi, ranks, *command).stdout.splitlines()) == sorted(alone.splitlines())
    return alone


def report(*arguments):
    return json.loads(run(["mpisample-report", *arguments, "--json"]).stdout)


def calls():
    return {row["name"]: row["calls"] for row in report("calls")["functions"]}


def pairs(messages):
    return {(row["sender"], row["receiver"]): (row["messages"], row["bytes"]) for row in messages["pairs"]}


def collectives(messages):
    return {row["name"]: (row["bytes_out"], row["bytes_in"]) for row in messages["collectives"]}


def otf2_events(*options):
    """Exports, has otf2-print validate the archive, and gives each event as (kind, location, attributes)."""
    run(["mpisample-report", "export", "--format", "otf2", "-o", "archive", *options])
    printed = run([need("otf2-print"), "-Werror", "-A", "archive/traces.otf2"])
    assert printed.stderr == "" and "INVALID" not in printed.stdout
    return [(kind, int(location), rest) for kind, location, rest in
            re.findall(r"^([A-Z_]+) +(\d+) +\d+  ?(.*)$", printed.stdout.split("=== Events")[1], re.MULTILINE)]


def check_variety():
    messages = report("messages")
    count = sum(VARIETY.values())
    assert pairs(messages) == {(0, 1): (count, sum(4 * tag * times for tag, times in VARIETY.items()))}
    assert (messages["received"], messages["matched"], messages["notes"]) == (count, count, [])
    assert collectives(messages) == VARIETY_COLLECTIVES
    assert messages["one_sided"] == [{"origin": 0, "target": 2, "puts": 1, "put_bytes": 28, "gets": 1, "get_bytes": 32}]
    sizes = [(row["min_bytes"], row["max_bytes"], row["messages"]) for row in messages["sizes"]]
    assert sizes == [(4, 7, 1), (8, 15, 2), (16, 31, 4), (32, 63, 406)]


@pytest.mark.parametrize("mpi", COMPILING_MPIS)
def test_the_table_has_every_function_of_the_library(build, mpi):
    def defined(library):
        return set(run([need("nm"), "-D", "--defined-only", "--format=just-symbols", library]).stdout.split())

    library = re.search(r"libmpi(?:ch)?\.so\S* => (\S+)", run(["ldd", build(TRAFFIC, mpi=mpi)]).stdout)[1]
    theirs = {name for name in defined(library) if re.fullmatch("PMPI_[A-Z][a-z0-9_]+", name)}
    ours = re.findall(r'^{"(\w+)"', (BUILD / "src/agent/functions.inc").read_text(), re.MULTILINE)
    assert len(theirs) > 400 and theirs <= {"P" + name for name in ours}


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_counts_are_exact_also_from_detached_threads(build, mpi):
    trace_unchanged(mpi, 2, build(TRAFFIC, mpi=mpi), "counts")
    assert calls() == COUNTS
    messages = report("messages")
    assert pairs(messages) == {(0, 1): (100, 400), (1, 0): (100, 400)} and messages["matched"] == 200
    assert len({location for _, location, _ in otf2_events()}) == 6


@pytest.mark.parametrize("mpi", COMPILING_MPIS)
def test_every_way_of_sending_is_followed(build, mpi):
    trace(mpi, 3, build(TRAFFIC, mpi=mpi), "variety")
    check_variety()


@pytest.mark.parametrize("mpi, settings", [
    (OPENMPI, []), (MPICH, []), (CONDA_OPENMPI, []),
    (OPENMPI, ["OMPI_MCA_pml=ucx", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any", "UCX_TLS=sm,self"])])
def test_only_what_moves_is_counted_whatever_the_handles(build, mpi, settings):
    trace(mpi, 2, "env", *settings, build(TRAFFIC, mpi=mpi), "corners")
    messages = report("messages")
    assert pairs(messages) == {(0, 1): (7, 1000008)} and messages["matched"] == 7
    assert collectives(messages) == {"MPI_Barrier": (0, 0), "MPI_Neighbor_alltoall": (48, 48),
                                     "MPI_Neighbor_allgatherv": (24, 24), "MPI_Exscan": (16, 8)}
    waits = [call["details"] for call in report("graph", "--ranks", "0", "--function", "MPI_Wait")["calls"]]
    assert len(waits) == 7 and "tag 22" not in (waits[5] or "") and "tag 21" not in (waits[6] or "")


def test_intel_mpi_runs_a_program_that_was_built_for_mpich(build):
    program = build(TRAFFIC, mpi=CONDA_MPICH)
    trace(INTEL_MPI, 3, "env", f"LD_PRELOAD={INTEL_MPI.prefix}/lib/libmpi.so.12", program, "variety")
    check_variety()


def test_the_standard_abi():
    run([*CONDA_MPICH.compiler("mpicc_abi"), "-pthread", PROGRAMS / TRAFFIC, "-o", "traffic"])
    assert "libmpi_abi" in run(["ldd", "traffic"]).stdout
    trace(CONDA_MPICH, 3, "./traffic", "variety")
    check_variety()


def test_sessions_and_the_other_calls_of_mpi_4(build):
    trace(CONDA_MPICH, 2, build(TRAFFIC, mpi=CONDA_MPICH), "session")
    messages = report("messages")
    assert pairs(messages) == {(0, 1): (3, 4 + 8 + 24), (1, 0): (1, 8)} and messages["matched"] == 4
    assert collectives(messages) == {"MPI_Start": (64, 64)}
    assert calls()["MPI_Send_c"] == 1


@pytest.mark.parametrize("binding", [1, 2, 3], ids=["mpif.h", "use-mpi", "use-mpi_f08"])
@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_fortran_bindings(build, mpi, binding):
    program = build("mpi_trace/bindings.f90", "-g", "-cpp", f"-DBINDING={binding}", "-ffree-line-length-none",
                    "-fallow-argument-mismatch", mpi=mpi)
    trace_unchanged(mpi, 2, program)
    assert calls() == {"MPI_Init": 2, "MPI_Wtime": 4, "MPI_Comm_rank": 2, "MPI_Comm_split": 2, "MPI_Comm_set_name": 2,
                       "MPI_Comm_get_name": 2, "MPI_Allreduce": 8, "MPI_Allgatherv": 2, "MPI_Irecv": 12,
                       "MPI_Isend": 12, "MPI_Waitall": 12, "MPI_Finalize": 2}
    messages = report("messages")
    assert pairs(messages) == {(0, 1): (6, 120), (1, 0): (6, 120)} and messages["matched"] == 12
    assert collectives(messages) == {"MPI_Allreduce": (96, 96), "MPI_Allgatherv": (12, 24)}
    graph = run(["mpisample-report", "graph", "--ranks", "0"]).stdout
    assert re.search(r"MPI_Isend.*send 20 bytes to rank 1, tag 6, comm .*bindings.f90:", graph)


def test_mpi4py_loads_its_mpi_late():
    if run(["/usr/bin/python3", "-c", "import mpi4py"], status=None).returncode != 0:
        pytest.skip("mpi4py is not installed")
    script = """from mpi4py import MPI
comm = MPI.COMM_WORLD.Dup()
for _ in range(5):
    comm.Sendrecv_replace(bytearray(100), 1 - comm.rank)
if comm.rank == 0: comm.send("hello", 1)
else: print(comm.recv())"""
    assert trace(OPENMPI, 2, "/usr/bin/python3", "-c", script).stdout == "hello\n"
    assert calls()["MPI_Sendrecv_replace"] == 10
    messages = report("messages")
    assert pairs(messages)[1, 0] == (5, 500) and messages["matched"] == 11


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_exceptions_pass_through(build, mpi):
    trace_unchanged(mpi, 1, build("mpi_trace/throwing.cpp", mpi=mpi))
    assert calls() == {"MPI_Init": 1, "MPI_Comm_create_errhandler": 1, "MPI_Comm_set_errhandler": 1, "MPI_Send": 5,
                       "MPI_Barrier": 5, "MPI_Finalize": 1}


@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_wrong_arguments_fail_as_without_us_and_a_handler_may_jump(build, mpi):
    printed = trace_unchanged(mpi, 2, build(TRAFFIC, mpi=mpi), "errors")
    assert len(printed.splitlines()) == 11 and not re.search(r"(rank|type|truncated|two): 0", printed)
    assert calls()["MPI_Barrier"] == 6
    messages = report("messages")
    assert pairs(messages) == {(0, 1): (4, 104)} and messages["matched"] == 4


@pytest.mark.parametrize("way", ["preloaded", "library", "program"])
def test_another_pmpi_tool_keeps_working(build, way):
    if way == "program":
        command = [build(TRAFFIC, PROGRAMS / TOOL, mpi=MPICH)]
    else:
        tool = build(TOOL, "-shared", "-fPIC", mpi=MPICH)
        command = [build(TRAFFIC, tool, mpi=MPICH) if way == "library" else build(TRAFFIC, mpi=MPICH)]
    preload = ["env", f"LD_PRELOAD={tool}"] if way == "preloaded" else []
    printed = run([*MPICH.mpirun(2), *preload, "mpisample", "--trace-mpi", *command, "counts"]).stdout
    assert printed.count("the tool saw 7 reductions") == 2
    assert calls() == COUNTS
    assert collectives(report("messages")) == {"MPI_Allreduce": (168, 168)}


def test_an_unknown_abi_is_only_timed_and_missing_functions_stay_missing(build):
    library = build("mpi_trace/strange.c", "-DLIBRARY", "-shared", "-fPIC")
    program = build("mpi_trace/strange.c", library)
    printed = run([*unprivileged(), "mpisample", "--trace-mpi", program]).stdout
    assert printed == run([program]).stdout and "MPI_Init is absent" in printed
    assert calls() == {"MPI_Reduce": 3}
    assert "unknown ABI" in run(["mpisample-report", "messages"]).stdout


def test_a_late_sender_is_named_and_samples_stay_whole(build):
    trace(OPENMPI, 2, build(TRAFFIC, "-g", mpi=OPENMPI), "late")
    messages = report("messages")
    assert messages["matched"] == 4
    late = [row for row in messages["late_senders"] if row["wait_s"] > 0.05]
    assert sorted(row["wait_function"] for row in late) == ["MPI_Probe", "MPI_Recv", "MPI_Waitall"]
    assert all(row["calls"] == 1 and row["worst_sender"] == 1 for row in late)
    assert all("send_late" in row["send_site"] for row in late if row["wait_function"] != "MPI_Waitall")
    in_mpi = sum(row["total_s"] for row in report("calls", "--ranks", "0")["functions"]
                 if row["name"] in ("MPI_Probe", "MPI_Recv", "MPI_Waitall"))
    assert 0.45 < messages["pairs"][0]["late_wait_s"] <= in_mpi
    assert re.search(r"Late senders\n.*\n.*MPI_Send in ", run(["mpisample-report", "messages"]).stdout)

    profile = collapse("--ranks", "0")
    waiting = [frames for frames, _ in profile.stacks if "MPI_Probe" in frames]
    assert waiting and all("main" in frames and frames.count("MPI_Probe") == 1 for frames in waiting)
    assert "mpisample" not in profile.text


def test_pcontrol_leaves_calls_out_and_matching_right(build):
    trace(MPICH, 2, build(TRAFFIC, mpi=MPICH), "paused")
    counted = calls()
    assert (counted["MPI_Send"], counted["MPI_Recv"]) == (6, 8)
    messages = report("messages")
    assert [messages[key] for key in ("messages", "unrecorded", "received", "matched")] == [6, 4, 8, 5]


def test_matching_stops_where_the_timeline_does(build):
    trace(OPENMPI, 1, build(ROOT / "bench/programs/mpi_calls.c", mpi=OPENMPI), "message", "900000",
          options=["--max-size", "100K"])
    assert calls()["MPI_Isend"] == 300000
    messages = report("messages")
    assert 0 < messages["matched"] <= messages["messages"] < 300000 and "lack calls" in messages["notes"][0]


def test_otf2_has_both_ends_of_each_message_and_the_collectives(build):
    trace(CONDA_OPENMPI, 3, build(TRAFFIC, mpi=CONDA_OPENMPI), "variety")
    events = otf2_events()
    kinds = Counter(kind for kind, _, _ in events)
    assert kinds["ENTER"] == kinds["LEAVE"] and kinds["MPI_ISEND"] == kinds["MPI_ISEND_COMPLETE"] == 403
    assert kinds["MPI_IRECV_REQUEST"] == kinds["MPI_IRECV"] + kinds["MPI_REQUEST_CANCELLED"] == 407
    assert kinds["MPI_COLLECTIVE_BEGIN"] == kinds["MPI_COLLECTIVE_END"] == 15
    assert kinds["NON_BLOCKING_COLLECTIVE_REQUEST"] == kinds["NON_BLOCKING_COLLECTIVE_COMPLETE"] == 3

    def ends(location, *wanted):
        """The peer's location, the communicator, the tag and the length."""
        pattern = r'<(\d+)>\), Communicator: ".*" <(\d+)>, Tag: (\d+), Length: (\d+)'
        return [tuple(map(int, re.search(pattern, rest).groups())) for kind, at, rest in events
                if kind in wanted and at == location]

    sends, receives = ends(0, "MPI_SEND", "MPI_ISEND"), ends(1, "MPI_RECV", "MPI_IRECV")
    assert {end[0] for end in sends} == {1} and {end[0] for end in receives} == {0}
    assert Counter(end[1:] for end in sends) == Counter(end[1:] for end in receives)
    assert Counter(end[2] for end in sends) == VARIETY and len({end[1] for end in sends}) == 7

    assert {location for _, location, _ in otf2_events("--ranks", "1")} == {1}
    assert sorted(path.name for path in Path("archive").iterdir()) == ["traces", "traces.def", "traces.otf2"]


def test_a_run_without_traces_gets_a_remedy():
    run(["mpisample", "true"])
    for command in (["messages"], ["export", "--format", "otf2", "-o", "archive"]):
        assert "--trace-mpi" in run(["mpisample-report", *command], status=1).stderr
    assert not Path("archive").exists()
