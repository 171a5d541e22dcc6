"""OpenMP with libgomp, LLVM's libomp and Intel's libiomp5."""

import functools
from pathlib import Path

import pytest

from harness import CONDA, OPENMPI, PROGRAMS, collapse, need, run
from recording import in_order
from reporting import STATES, by_name, report_json

RUNTIMES = ["libgomp", "libomp", "libiomp5"]
WAIT, IDLE = "[OpenMP wait]", "[OpenMP idle]"
ALL_TIME = ["--time", "wall", "--threads", "all"]
PATHS = {"first_work": ["first_caller", "shared_region"], "second_work": ["second_caller", "shared_region"],
         "nested_work": ["outer", "inner"], "task_work": ["tasks"], "nap": ["sleeper"], "locked_work": ["locks"]}


@pytest.fixture(scope="module")
def with_runtime(area):
    @functools.cache
    def compile_once(runtime, source, *flags):
        program = area / f"{runtime}-{source}{''.join(flags)}".replace(".", "-")
        compiler = need("gcc" if runtime == "libgomp" else "clang")
        run([compiler, "-O2", "-g", "-fopenmp", "-fPIC", *flags, "-c", PROGRAMS / "openmp" / source, "-o", "part.o"])
        intel = CONDA / "impi_rt/lib/libiomp5.so"
        if runtime == "libiomp5" and not intel.exists():
            pytest.skip(f"{intel} is not installed")
        library = [intel, f"-Wl,-rpath,{intel.parent}"] if runtime == "libiomp5" else ["-fopenmp"]
        run([compiler, "part.o", *flags, *library, "-pthread", "-o", program])
        return program
    return compile_once


def assert_true_paths(profile):
    for work, path in PATHS.items():
        assert profile.count_if(in_order("main", "run_all", *path, work)) == profile.count(work) > 0, profile.text


@pytest.mark.parametrize("policy", ["active", "passive"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_waiting_and_idling_are_as_the_program_measures_them(with_runtime, runtime, policy):
    result = run(["mpisample", with_runtime(runtime, "uneven.c")], env={"OMP_WAIT_POLICY": policy})
    waited, idled, total = map(float, result.stdout.split())
    profile = collapse(*ALL_TIME)
    # Time without a CPU counts as what a thread was last seen doing.
    slack = 0.04 * total + profile.count("[waiting for a CPU]") / 999 / 3
    assert profile.count(WAIT) / 999 == pytest.approx(waited, abs=slack), profile.text
    assert profile.count(IDLE) / 999 == pytest.approx(idled, abs=slack), profile.text
    for frames, _ in profile.stacks:
        for label in {WAIT, IDLE} & set(frames):
            assert set(frames[frames.index(label) + 1:]) <= {"[blocked]", "[kernel]", "[waiting for a CPU]"}
    assert profile.count("main", "flux") == profile.count("flux")

    summary = report_json("summary")
    rank, = summary["ranks"]
    assert rank["openmp_wait_s"] > 0.05
    assert sum(rank[key] for key in STATES) == pytest.approx(rank["elapsed_s"], rel=0.1)
    assert summary["openmp_regions"][0]["caller"] == "advect"
    assert by_name(summary["openmp_regions"], "caller")["advect"]["imbalance"] > 0.15
    assert summary["openmp_serial"][0]["function"] == "serial_setup"
    # A thread without a CPU keeps its team waiting too.
    lacked_cpu_s = profile.count("[waiting for a CPU]") / 999
    assert "advect" in summary["verdict"] or (summary["load_hid_answer"] and lacked_cpu_s > 0.04 * total)


@pytest.mark.parametrize("runtime, policy", [("libgomp", "passive"), ("libomp", "passive"), ("libiomp5", "active")])
def test_workers_hang_under_the_stack_that_opened_their_region(with_runtime, runtime, policy):
    run(["mpisample", with_runtime(runtime, "callers.c")], env={"OMP_WAIT_POLICY": policy})
    profile = collapse(*ALL_TIME)
    assert_true_paths(profile)
    assert profile.count("sleeper", "meet", WAIT) > 100, profile.text
    assert profile.count("locks", "take_turns", WAIT) > 30, profile.text
    assert profile.count("task_work", WAIT) == 0


@pytest.mark.parametrize("runtime, flags", [("libgomp", ["-fno-plt"]), ("libomp", [])])
def test_a_library_that_is_opened_later_and_the_names_that_the_program_sees(build, with_runtime, runtime, flags):
    command = [build("openmp/opens_late.c"), with_runtime(runtime, "callers.c", "-shared", *flags)]
    env = {"OMP_WAIT_POLICY": "passive"}
    assert run(["mpisample", *command], env=env).stdout == run(command, env=env).stdout
    assert_true_paths(collapse(*ALL_TIME))


def test_two_runtimes_in_one_process_under_any_names(build, with_runtime):
    """Each plug-in has a copy of libgomp of its own, as in Python's wheels."""
    gomp = Path(run(["gcc", "-print-file-name=libgomp.so.1"]).stdout.strip()).read_bytes()
    plugin = with_runtime("libgomp", "callers.c", "-shared").read_bytes()
    steps = []
    for number, name in enumerate([b"libnvomp1.so", b"libcraymp.so"]):
        Path(name.decode()).write_bytes(gomp.replace(b"libgomp.so.1", name))
        Path(f"plugin{number}.so").write_bytes(plugin.replace(b"libgomp.so.1", name))
        steps += ["local", f"./plugin{number}.so"]
    env = {"OMP_WAIT_POLICY": "passive", "LD_LIBRARY_PATH": "."}
    run(["mpisample", build("loader/in_order.c"), *steps, "call", 0, "call", 1], env=env)
    profile = collapse(*ALL_TIME)
    assert_true_paths(profile)
    assert profile.count("sleeper", "meet", WAIT) > 200, profile.text
    for frames, _ in profile.stacks:
        if WAIT in frames and "run_all" in frames:
            assert set(frames[frames.index(WAIT) + 1:]) <= {"[blocked]", "[kernel]", "[waiting for a CPU]"}
        assert not ("first_work" in frames and any("libnvomp" in frame or "libcraymp" in frame for frame in frames))


def test_an_ordered_loop_with_an_unsigned_counter_waits(with_runtime):
    run(["mpisample", with_runtime("libgomp", "ordered.c")], env={"OMP_WAIT_POLICY": "passive"})
    profile = collapse(*ALL_TIME)
    assert profile.count("in_turn", WAIT) > 100 and "GOMP_loop" not in profile.text, profile.text


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_constructs_compute_as_they_do_alone(with_runtime, runtime):
    program, env = with_runtime(runtime, "constructs.c"), {"OMP_WAIT_POLICY": "passive"}
    alone = run([program], env=env)
    for options in (["-F", "10000"], ["--trace", "loops"]):
        assert run(["mpisample", *options, program], env=env).stdout == alone.stdout != ""
    assert collapse(*ALL_TIME).count(WAIT) > 0


def test_the_users_own_tool_runs_too(with_runtime):
    env = {"OMP_TOOL_LIBRARIES": str(with_runtime("libomp", "tool.c", "-shared")), "OMP_WAIT_POLICY": "passive"}
    assert "\n8 regions\n" in run(["mpisample", with_runtime("libomp", "uneven.c")], env=env).stdout
    profile = collapse()
    assert profile.count("main", "flux") == profile.count("flux") > 0


@pytest.mark.parametrize("policy", ["active", "passive"])
def test_blame_passes_to_the_slow_worker(build, policy):
    program = build("openmp/slow_worker.c", "-fopenmp", mpi=OPENMPI)
    run([*OPENMPI.mpirun(2), "--bind-to", "none", "mpisample", program], env={"OMP_WAIT_POLICY": policy})
    blame = collapse("--blame")
    assert blame.count("main", "physics", "slow_chemistry") > 0.8 * blame.total, blame.text
    assert "running slow_chemistry, called from physics." in report_json("summary")["verdict"]


def test_a_region_hangs_under_its_own_subroutine_where_gcc_misplaces_the_call():
    run([need("gfortran"), "-O2", "-g", "-fopenmp", PROGRAMS / "openmp/inlined.f90", "-o", "inlined"])
    run(["mpisample", "./inlined"])
    profile = collapse(*ALL_TIME)
    for name in ("stages::first", "stages::second"):
        region = f"{name}._omp_fn.0"
        callers = {tuple(frames[frames.index(region) - 2:frames.index(region)])
                   for frames, _ in profile.stacks if region in frames}
        assert callers == {("stages::step_[i]", f"{name}_[i]")}, profile.text
