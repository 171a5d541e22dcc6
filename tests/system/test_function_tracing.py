"""--trace and --trace-mpi-internals: exact counts, with the program's behaviour unchanged."""

import json
import shutil
from pathlib import Path

import pytest

from harness import MPICH, OPENMPI, PROGRAMS, collapse, need, run, unprivileged

LAMMPS_MELT = Path("/usr/share/lammps/examples/melt/in.melt")


class Calls:
    """The report of the last run."""

    def __init__(self):
        report = json.loads(run(["mpisample-report", "calls", "--json"]).stdout)
        self.counts = {row["name"]: row["calls"] for row in report["functions"]}
        self.seconds = {row["name"]: row["total_s"] for row in report["functions"]}
        self.reasons = {row["name"]: row["reason"] for row in report["unpatched"]}
        self.unpatched, self.libraries = report["unpatched"], report["libraries"]


def trace(pattern, *command, env=None):
    """Traces a command, and checks that it prints what it prints untraced."""
    result = run([*unprivileged(), "mpisample", "--trace", pattern, *command], env=env)
    assert result.stdout == run(command, env=env).stdout
    return Calls()


@pytest.fixture
def control_flow(build):
    return build("patching/control_flow.cpp")


@pytest.fixture
def host(build):
    plugin = build("patching/plugin.c", "-shared", "-fPIC")
    return build("patching/host.c", f"-Wl,--enable-new-dtags,-rpath,$ORIGIN/../{plugin.parent.name}")


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_every_shape_of_entry_is_counted_or_listed(build, linking):
    calls = trace("*", build("patching/entries.c", PROGRAMS / "patching/entries.S", linking))
    shapes = {name: count for name, count in calls.counts.items() if name.startswith("shape_")}
    assert shapes.pop("shape_tiny") == 200
    assert list(shapes.values()) == [100] * 9
    assert len([name for name in calls.reasons if name.startswith("refused_")]) == 7
    assert calls.reasons["refused_short"] == "shorter than a jump"


@pytest.mark.parametrize("way", ["thread_exits", "cancellations", "coroutines", "forks", "backtraces"])
def test_calls_left_in_unusual_ways_are_counted(control_flow, way):
    assert trace("traced_*", control_flow, way).counts == {"traced_outer": 100, "traced_inner": 100}


@pytest.mark.parametrize("way,flags", [("exceptions", ()), ("exceptions", ("-static-libstdc++", "-static-libgcc")),
                                       ("long_jumps", ()), ("long_jumps", ("-D_FORTIFY_SOURCE=2",))])
def test_a_leap_ends_the_calls_that_it_leaves(build, way, flags):
    calls = trace("traced_*", build("patching/control_flow.cpp", *flags), way)
    assert calls.counts == {"traced_outer": 100, "traced_inner": 100}
    assert calls.seconds["traced_outer"] < 0.5, "the pause after the last leap was charged to it"


@pytest.mark.parametrize("way,counts", [("tail_calls", {"traced_even": 500_001, "traced_odd": 500_000}),
                                        ("recursion", {"traced_recursion": 20_000}),
                                        ("arguments", {"traced_mixed": 1})])
def test_counts_are_exact(control_flow, way, counts):
    assert trace("traced_*", control_flow, way).counts == counts


def test_calls_from_signal_handlers_are_counted(control_flow):
    leaves, handled = map(int, run(["mpisample", "--trace", "traced_*", control_flow, "signals"]).stdout.split()[:2])
    assert Calls().counts == {"traced_leaf": leaves, "traced_recursion": handled}


@pytest.mark.parametrize("library", ["libstdc++*", "libgcc_s*", "libc.so*"])
def test_exceptions_pass_through_a_traced_runtime(control_flow, library):
    assert sum(trace(f"*@{library}", control_flow, "exceptions").counts.values()) >= 100


@pytest.mark.parametrize("unwinder", ["libunwind.so.8", "libunwind.so.1"])
def test_exceptions_pass_with_other_unwinders(control_flow, unwinder):
    library = Path("/usr/lib/x86_64-linux-gnu", unwinder)
    if not library.exists():
        pytest.skip(f"{unwinder} is not installed")
    calls = trace("traced_*", control_flow, "exceptions", env={"LD_PRELOAD": str(library)})
    assert calls.counts == {"traced_outer": 100, "traced_inner": 100}


@pytest.mark.parametrize("way,time", [("busy", "cpu"), ("asleep", "wall")])
def test_sampled_stacks_stay_whole(control_flow, way, time):
    run(["mpisample", "--trace", "traced_*", control_flow, way])
    profile = collapse("--time", time)
    assert profile.truncated() <= 0.02 * profile.total
    assert profile.count("traced_outer", "traced_inner") > 0.05 * profile.total
    assert profile.count("traced_inner") == profile.count("main", "traced_outer", "traced_inner")


def test_a_plugin_is_traced_from_its_constructor_on_each_time_it_is_opened(host):
    assert trace("plugin_step", host).counts == {"plugin_step": 30}


def test_dlopen_keeps_searching_by_its_caller(host):
    assert trace("host_open", host).reasons == {"host_open": "depends on its return address"}


def test_the_program_goes_on_when_the_wrapper_is_killed(host):
    assert run(["mpisample", "--trace", "plugin_step", host, "kill"], status=None, timeout=30).stdout == "10\n" * 3


def test_a_stripped_function_is_chosen_by_its_offset(control_flow):
    address = next(line for line in run([need("nm"), control_flow]).stdout.splitlines() if "traced_mixed" in line)
    run([need("strip"), "-o", "stripped", control_flow])
    name = f"stripped+{int(address.split()[0], 16):#x}"
    assert trace(name, "./stripped", "arguments").counts == {name: 1}


@pytest.mark.parametrize("mpi,library,inside", [
    (OPENMPI, "libmpi.so", ["ompi_coll_base_alltoall_intra", "mca_pml_ob1", "opal_progress", "mca_btl_vader"]),
    (MPICH, "libmpich.so", ["libmpich.so", "ucp_"])])
def test_the_inside_of_mpi_alltoall(build, mpi, library, inside):
    program = build("patching/alltoall.c", mpi=mpi)
    run([*unprivileged(), *mpi.mpirun(2), "mpisample", "--trace-mpi-internals", program])
    graph = run(["mpisample-report", "graph", "--ranks", "0", "--function", "MPI_Alltoall"]).stdout
    assert [name for name in inside if name not in graph] == []

    calls = Calls()
    assert calls.counts["MPI_Alltoall"] == 2 * 5
    patched = sum(row["patched"] for row in calls.libraries if library in row["path"])
    reasons = [row["reason"] for row in calls.unpatched if library in row["library"]]
    refused = [reason for reason in reasons if reason != "not a function's entry"]
    assert patched > 9 * len(refused) and patched > 1000


def test_lammps_gives_its_usual_results():
    if not LAMMPS_MELT.exists():
        pytest.skip("lammps-examples is not installed")
    shutil.copy(LAMMPS_MELT, "in.melt")

    def thermodynamics(*wrapper):
        lines = run([*OPENMPI.mpirun(2), *wrapper, need("lmp"), "-in", "in.melt", "-log", "none"]).stdout.splitlines()
        return [line for line in lines if len(line.split()) == 6 and line.split()[0].isdigit()]

    expected = thermodynamics()
    assert len(expected) == 6
    assert thermodynamics("mpisample", "--trace-mpi-internals", "--trace", "*@liblammps*") == expected
    assert Calls().counts["LAMMPS_NS::PairLJCut::compute(int, int)"] == 2 * 251


def test_hpcc_passes_its_own_checks():
    hpcc = need("hpcc")
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    smaller = {"Ns": "200", "Ps": "1", "Qs": "1"}
    Path("hpccinf.txt").write_text("".join(smaller.get(line.split()[-1], line) + "\n" for line in lines))
    run([*OPENMPI.mpirun(1), "mpisample", "--trace-mpi-internals", "--trace", "*", hpcc])
    results = Path("hpccoutf.txt").read_text()
    assert "Success=1" in results and "FAILED" not in results
    assert len([name for name in Calls().counts if name.startswith(("hpcc+", "HPL_"))]) > 50
