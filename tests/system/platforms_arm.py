"""What scripts/test-platforms checks in an emulated AArch64 machine. Its name keeps it out of the usual run."""

import os
import re
import shutil
from pathlib import Path

import pytest
from pytest import approx

from guest import in_guest
from harness import AS_NOBODY, PROGRAMS, ROOT, TESTS, collapse, need, run
from recording import ALLTOALL, in_order, whole_share
from reporting import by_name, report, report_json

ARM_ROOT = Path(os.environ.get("MPISAMPLE_ARM_ROOT", "/var/tmp/mpisample-arm-root"))
ARM_BUILD = ROOT / "build-arm"
MPIRUN = "mpirun -n 2 --oversubscribe"
INSTRUCTIONS = {"sixty": 240e6, "thirty": 120e6, "ten": 40e6}

# The usual tests, without those that need a part which the guest lacks. Where they judge times, the guest's clock
# counts instructions.
SUITES = {
    "harmless": (1, "not (go_program or sanitize or ucx or timers)"),
    "runs_as_alone": ("real", "not (other_c_libraries or traced_run)"),
    "loader": ("real", "seen or binds or large"),
    "seccomp": (0, ""),
    "mpi_tracing": ("real", "openmpi and not conda"),
    "accounting": (1, "own_stack or page_faults or awkward or followed or static_programs"),
    "openmp": (3, "libgomp"),
    "python": ("real", "3.11 and not restless"),
    "waiting": (3, "first_cause and chain and openmpi"),
}


@pytest.fixture(scope="module")
def in_arm(area):
    """in_arm(SCRIPT) runs it as nobody, with the AArch64 build on the PATH."""
    need("aarch64-linux-gnu-g++")
    run([ROOT / "scripts/build-arm", "test"], timeout=3600)
    for part in ("bin", "lib"):
        shutil.copytree(ARM_BUILD / part, area / "arm" / part)

    def run_script(script, kernel="6.1", shift=3, user=AS_NOBODY, sleep="off"):
        command = ["env", f"PATH={area}/arm/bin:/usr/bin:/usr/sbin", *user, "sh", "-ec", script]
        output = in_guest(kernel, command, shift=shift, seconds=3600, arm_root=ARM_ROOT, sleep=sleep)
        print(output)
        return output

    return run_script


def cross_compile(source, *flags):
    run(["aarch64-linux-gnu-gcc", f"--sysroot={ARM_ROOT}", "-O2", PROGRAMS / source, "-o", Path(source).stem, *flags])


@pytest.mark.parametrize("test", ["test_unwind", "test_derive"])
def test_rules_agree_with_libdw_and_with_the_compiler(in_arm, test):
    assert "All tests passed" in in_arm(f"{ARM_BUILD}/tests/{test}", shift="real", user=[])


@pytest.mark.parametrize("suite", SUITES)
def test_usual_tests(in_arm, suite):
    shift, chosen = SUITES[suite]
    script = (f"MPISAMPLE_BUILD={ARM_BUILD} MPISAMPLE_TEST_REPEATS=1 CI=1 python3 -m pytest -q --color=no --tb=short "
              f"-p no:cacheprovider -k '{chosen}' {TESTS}/system/test_{suite}.py")
    assert " passed" in in_arm(script, shift=shift, user=[], sleep="on" if suite == "harmless" else "off")


@pytest.mark.parametrize("kernel", ["6.1", "6.12-16k"])
def test_mpi_jobs_have_whole_stacks(in_arm, kernel):
    output = in_arm(f"""
        getconf PAGESIZE
        mpicc -O2 -mbranch-protection=standard {shutil.copy(PROGRAMS / ALLTOALL, ".")} -o alltoall
        mpif90 -O2 -frecursive -fno-inline {shutil.copy(PROGRAMS / "record/large_frames.f90", ".")} -o large_frames
        {MPIRUN} mpisample -o agent ./alltoall 65536 2
        # The ring has no stacks for the kernel's time, which a rank that yields would mostly be in.
        {MPIRUN} --mca mpi_yield_when_idle 0 mpisample -o ring --engine ring ./alltoall 1024 2
        {MPIRUN} mpisample -o fortran ./large_frames""", kernel)
    assert ("16384" if "16k" in kernel else "4096") in output.split() and "mpisample:" not in output
    for folder, path in [("agent", ["MPI_Alltoall", "opal_progress"]), ("ring", ["MPI_Alltoall", "opal_progress"]),
                         ("fortran", ["ocean::step", "ocean::advect", "MPI_Allreduce"])]:
        profile = collapse(folder, "--time", "cpu")
        print(f"{folder}: {whole_share(profile):.2%} of {profile.total} samples have a whole stack")
        assert whole_share(profile) >= 0.995
        # Most of an emulated job is its start.
        assert profile.count_if(in_order("main", *path)) > 0.03 * profile.total


@pytest.mark.parametrize("kernel,defers", [("5.10", False), ("6.1", True)])
def test_timers_count_system_time_only_where_they_interrupt_no_call(in_arm, kernel, defers):
    """Debian's Linux 5.10 for this CPU sends a timer's signal from the tick, in the middle of a system call."""
    cross_compile("record/workloads.c")
    cross_compile("record/touchy.c")
    output = in_arm("""
        for round in $(seq 20); do mpisample --check | grep 'system callers'; done
        mpisample -o waits ./touchy waits
        mpisample ./workloads three_states 0.3""", kernel, shift=1)
    assert re.findall(r"system callers +(\w+)", output) == ["yes" if defers else "no"] * 20
    assert "interrupted 0" in output
    profile = collapse()
    assert profile.count("[kernel]") == approx(300, rel=0.2)
    assert (profile.count("main", "reads", "[kernel]") > 200) == defers


def test_cycles_split_as_known_through_signed_return_addresses(in_arm):
    cross_compile("known_loop.c", "-mbranch-protection=pac-ret+leaf+b-key")
    ways = {"frequency": "-F 999", "period": "-c 1000000", "agent": "-c 1000000 --engine agent"}
    script = "".join(f"; mpisample -o {name} -e cycles {options} ./known_loop" for name, options in ways.items())
    assert "mpisample:" not in in_arm("grep -q paca /proc/cpuinfo" + script, shift=1)
    for way in ways:
        profile = collapse(way)
        shares = {name: profile.count("main", "shares", name) / profile.total for name in INSTRUCTIONS}
        print(way, profile.total, shares)
        assert shares == approx({"sixty": 0.6, "thirty": 0.3, "ten": 0.1}, abs=0.02)


def test_cycles_and_instructions_are_those_of_a_known_loop(in_arm):
    cross_compile("known_loop.c")
    # At this shift an instruction takes two cycles. A count may be off by a period at each end of a function, so the
    # rate must not fall.
    assert "mpisample:" not in in_arm("mpisample -F 999 --count cycles,instructions ./known_loop", shift=1)
    counted = by_name(report_json("summary")["counters"])
    print(counted)
    for name, instructions in INSTRUCTIONS.items():
        assert counted[name]["instructions"] == approx(instructions, rel=0.02)
        assert counted[name]["cycles"] == approx(2 * instructions, rel=0.02)


def test_a_second_kind_of_core_and_tracing_get_their_messages(in_arm):
    output = in_arm("""
        cd /sys/bus/event_source && mount -t tmpfs none devices && mkdir devices/big devices/little
        echo 0 >devices/big/cpus && echo 1 >devices/little/cpus && cd /tmp
        mpisample -e cycles true
        mpisample --count instructions true
        mpisample --trace main true || true""", user=[])
    assert "'cycles' covers only one" in output and "'instructions' covers only one" in output
    assert "not available on AArch64" in output


def test_a_write_has_its_file_or_the_report_says_why_not(in_arm):
    cross_compile("stream_writes.c")
    in_arm("mpisample -o kept ./stream_writes w; mpisample -o lost ./stream_writes wc")
    assert Path(report_json("summary", "kept")["files"][0]["name"]).name == "written"
    profile = collapse("kept")
    assert profile.count("write", "[file I/O]", "[kernel]") == profile.count("write", "[kernel]") > 0
    assert ["hid the descriptor" in report("summary", name).stderr for name in ("kept", "lost")] == [False, True]


def from_main(folded):
    """Only one of the machines has libc's debug file."""
    own = [line for line in folded.splitlines() if ";spin " in line and "clock_" not in line]
    return sorted(line.partition(";main ")[2] for line in own)


def test_each_cpu_collapses_the_others_runs_as_that_one_does(in_arm, build):
    cross_compile("record/workloads.c", "-g")
    run(["mpisample", "-o", "from-x86", build("record/workloads.c", "-g"), "shares", 0.3])
    in_arm("""
        mpisample -o from-arm ./workloads shares 0.3
        for run in from-*; do mpisample-collapse --lines $run >$run.folded; done""")
    for folder in ("from-x86", "from-arm"):
        profile = collapse("--lines", folder)
        assert profile.count_if(in_order("main", "shares", "sixty")) > 0.4 * profile.total
        assert from_main(profile.text) == from_main(Path(f"{folder}.folded").read_text())
