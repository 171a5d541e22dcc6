"""The program's stacks, signals, process state and C library work under the agent as they do alone."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import OLD_SYSROOT, PROGRAMS, collapse, need, run, start, unprivileged


def as_alone(*command, before=(), **how):
    """Gives the output, which must be the same with and without mpisample."""
    plain = run([*before, *command], **how)
    profiled = run([*before, "mpisample", *command], **how)
    errors = [line for line in profiled.stderr.splitlines() if not is_about_forbidden_perf(line)]
    assert (profiled.stdout, errors) == (plain.stdout, plain.stderr.splitlines())
    return plain.stdout


def is_about_forbidden_perf(line):
    return line.startswith("mpisample:") and ("CPU timers" in line or "gets no stacks" in line)


@pytest.mark.parametrize("way,output", [("thread", "1\n" * 5), ("handler", "1\n" * 5), ("coroutine", "had room\n" * 2),
                                        ("vforks", "1\n" * 6 + "grew by 0\n")], ids=lambda text: text.split()[-1])
def test_stacks(build, way, output):
    assert as_alone(build("record/small_stacks.c", "-Wl,-z,now"), way) == output


@pytest.mark.parametrize("way", ["handlers", "masks", "pending"])
def test_each_way_to_handle_or_block_a_signal(build, way):
    assert "handled" in as_alone(build("record/signal_ways.c"), way)


def test_new_threads_take_no_descriptor(build):
    assert as_alone(build("record/process_state.c"), "descriptors") == "wrong descriptors: 0\n"


def test_mlockall_under_an_ordinary_limit(build):
    limited = ["prlimit", "--memlock=8388608", *unprivileged()]
    output = as_alone(build("record/process_state.c"), "locks", before=limited)
    assert [line[-1] for line in output.splitlines()] == ["1"] * 4


def test_mlockall_in_a_traced_run(build):
    limited = ["prlimit", "--memlock=8388608", *unprivileged()]
    output = run([*limited, "mpisample", "--trace", "main", build("record/process_state.c"), "locks"]).stdout
    assert [line[-1] for line in output.splitlines()] == ["1"] * 4


def test_an_ignored_signal_ends_no_wait(build):
    assert as_alone(build("record/pestered.c")).count("in full 1") == 15


def test_children_inherit_the_programs_mask_and_disposition(build):
    def prepare():
        signal.signal(signal.SIGURG, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])

    show = "import signal; print(signal.getsignal(23), signal.pthread_sigmask(0, []))"
    starts = build("record/starts.c")
    assert "SIGURG" in as_alone(starts, "spawn", "/usr/bin/python3", "-c", show, preexec_fn=prepare)
    as_alone(starts, "system", f"/usr/bin/python3 -c '{show}'", preexec_fn=prepare)


def test_a_signal_to_wrapper_and_program_arrives_once(build):
    job = start(["mpisample", build("record/counts_signals.c")], stdin=subprocess.PIPE)
    program = int(job.stdout.readline())
    sent = 10
    for turn in range(sent):
        for pid in (job.pid, program) if turn % 2 else (program, job.pid):
            os.kill(pid, signal.SIGRTMIN)
        time.sleep(0.15)
    # The wrapper passes signals on in order, and this one has no twin.
    os.kill(job.pid, signal.SIGRTMIN + 1)
    received = list(iter(lambda: int(job.stdout.readline()), signal.SIGRTMIN + 1))
    job.communicate("")
    # A process that waits long for a CPU may get one twice, but none is ever withheld.
    assert sent <= len(received) < 2 * sent - 2


@pytest.mark.parametrize("variables", [{}, {"LD_PRELOAD": "libm.so.6"}, {"ASAN_OPTIONS": "x=1"}])
def test_the_auxiliary_vector_follows_the_environment(build, variables):
    program = build("record/shows_start.c")
    for before in ([], ["env"], [build("record/starts.c"), "system"]):
        page = os.sysconf("SC_PAGE_SIZE")
        assert as_alone(*before, program, env=variables).endswith(f"pages of {page} and {page}\n")


def test_starting_a_program_takes_no_descriptor_from_other_threads(build):
    output = as_alone(build("record/starts.c"), "beside_a_thread", "/bin/true")
    assert output == "0 surprises, 0 failures, other children -1\n"


@pytest.mark.parametrize("way", ["fexecve", "execveat", "raw_execve", "raw_execveat", "system", "spawn",
                                 "beside_a_thread"])
def test_the_agent_is_handed_on(build, way):
    Path("check").write_text("#!/bin/sh\ngrep -q libmpisample-agent /proc/$$/maps\n")
    Path("check").chmod(0o755)
    result = run(["mpisample", build("record/starts.c"), way, "./check"])
    assert way != "beside_a_thread" or " 0 failures" in result.stdout


@pytest.mark.parametrize("way", ["names", "spawn", "children"])
def test_what_depends_on_the_release_of_libc(build, way):
    assert "posix_spawn" in as_alone(build("record/libc_versions.c", "-ldl"), way)


def test_ldd_does_not_list_the_agent():
    assert "mpisample" not in run(["mpisample", "ldd", "/bin/true"]).stdout


@pytest.fixture(params=["old_glibc", "musl", "32_bits", "static", "static_pie"])
def foreign(request, build):
    """Makes ./foreign, which cannot take the agent."""
    source = "record/shows_start.c"
    if request.param == "musl":
        run([need("musl-gcc"), "-O2", PROGRAMS / source, "-o", "foreign"])
        return
    # Debian's link to the kernel's headers is in a package that conflicts with cross compilers.
    for_32_bits = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    flags = {"32_bits": for_32_bits, "static": ["-static"], "static_pie": ["-static-pie"]}.get(request.param)
    if flags is None:
        root = OLD_SYSROOT
        linker = need(root / "lib64/ld-linux-x86-64.so.2")
        flags = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64",
                 f"-Wl,--dynamic-linker={linker},-rpath,{root}/lib64"]
    Path("foreign").symlink_to(build(source, *flags))


def test_other_c_libraries_start_as_usual(build, foreign):
    for name, interpreter in (("script", "foreign"), ("outer", "script")):
        Path(name).write_text(f"#! {os.getcwd()}/{interpreter} -x\n")
        Path(name).chmod(0o755)
    starts = build("record/starts.c")
    cpu = min(os.sched_getaffinity(0))
    commands = [["foreign"], ["./outer"], ["env", "foreign"], ["nice", "outer"], ["taskset", "-c", cpu, "foreign"],
                *([starts, way, "foreign"] for way in ("fexecve", "execveat", "system", "spawn"))]
    for command in commands:
        assert "pages of" in as_alone(*command, env={"PATH": f"/nowhere:{os.environ['PATH']}:{os.getcwd()}"})


def test_other_c_libraries_get_the_ring(foreign):
    run(["mpisample", "env", "./foreign", "compute"])
    profile = collapse("--time", "cpu")
    assert profile.count_if(lambda frames: frames[0] != "env" and frames[1] not in ("[lost]", "[kernel]")) >= 20
