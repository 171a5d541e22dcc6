"""The agent follows a program into a container where it can. Otherwise the ring does, and one message says why."""

import json
import os
import platform
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from containers import (LATE_RANK, WORKLOAD, add_files, as_user, check_family_was_sampled, empty_image, mpi_image,
                        order_in, run_two_ranks, small_image)
from harness import OLD_SYSROOT, PROGRAMS, collapse, need, run
from recording import ENGINES, RATE, messages

NAMESPACES = ["unshare -U", "unshare -Ur", "unshare -Urm", "unshare -Urpf", "unshare -Urmpf --mount-proc",
              "unshare -Urmpf --mount-proc unshare -Umpf --mount-proc", "bwrap --dev-bind / /",
              "bwrap --dev-bind / / --unshare-pid --unshare-ipc --proc /proc"]
each_namespace = pytest.mark.parametrize("entry", [entry.split() for entry in NAMESPACES], ids=NAMESPACES)


@pytest.fixture
def workloads(build):
    return build("record/workloads.c")


def bwrap(image, *options):
    return [need("bwrap"), "--bind", image, "/", *options]


def the_message(*command):
    """Records a command, which must say nothing on standard error but for one message of mpisample's."""
    result = run([*as_user(), "mpisample", *command])
    [message] = result.stderr.splitlines()
    assert "run without the agent" in message and "mpisample PROGRAM`" in message
    return message


@each_namespace
@pytest.mark.parametrize("who", ["caller", "nobody"])
def test_the_agent_follows_into_namespaces(workloads, entry, who):
    need(entry[0])
    result = run([*(as_user() if who == "nobody" else []), "mpisample", "--trace", "in_*", *entry, workloads,
                  *WORKLOAD[1:]])
    assert result.stderr == ""
    check_family_was_sampled()
    calls = json.loads(run(["mpisample-report", "calls", "--json"]).stdout)["functions"]
    assert {row["name"]: row["calls"] for row in calls} == {"in_thread": 1, "in_child": 1}


@each_namespace
def test_the_agent_leaves_no_descriptor_or_variable(entry):
    show = [need(entry[0]), *entry[1:], "sh", "-c", "ls /proc/self/fd; env; grep -c mpisample-agent /proc/self/maps"]
    *alone, agents_alone = run([*as_user(), *show], status=1).stdout.splitlines()
    *profiled, agents = run([*as_user(), "mpisample", *show]).stdout.splitlines()
    assert profiled == alone and int(agents) > int(agents_alone) == 0


def test_threads_in_a_pid_namespace_are_known_by_their_outer_numbers(workloads):
    """Only by those can the wrapper look at a sleeping thread. Each container has a process 1."""
    enter = f"unshare -Urmpf --mount-proc {workloads}"
    run([*as_user(), "mpisample", "sh", "-c", f"{enter} computes 0.4 & {enter} sleeps 0.6; {enter} sleeps 0.6; wait"])
    profile = collapse("--time", "wall")
    assert profile.count("main", "sleeps", "[blocked]") == pytest.approx(1.2 * RATE, rel=0.25), profile.text
    assert collapse("--time", "cpu").count("main", "computes") == pytest.approx(0.4 * RATE, rel=0.15)


def test_processes_that_end_before_they_are_found_use_up_no_slots(workloads):
    script = f"for i in $(seq 1100); do (:); done; {workloads} computes 0.05"
    run([*as_user(), "mpisample", "--trace", "computes", "unshare", "-Urmpf", "--mount-proc", "sh", "-c", script])
    [row] = json.loads(run(["mpisample-report", "calls", "--json"]).stdout)["functions"]
    assert (row["name"], row["calls"]) == ("computes", 1)


def test_the_agent_follows_into_an_image_that_sees_it(area, workloads):
    enter = bwrap(small_image(workloads), "--proc", "/proc", "--ro-bind", area / "lib", area / "lib")
    assert run([*as_user(), "mpisample", "--trace", "family", *enter, *WORKLOAD]).stderr == ""
    check_family_was_sampled()
    [row] = json.loads(run(["mpisample-report", "calls", "--json"]).stdout)["functions"]
    assert (row["name"], row["calls"]) == ("family", 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_image_is_not_kept_busy_and_can_be_used_again(area, workloads, engine):
    """The wrapper's maps would list its files. The second container's code is in a function that is new to it."""
    enter = shlex.join(map(str, bwrap(small_image(workloads), "--proc", "/proc", "--ro-bind", area / "lib",
                                      area / "lib")))
    script = f"""{enter} /opt/workloads computes 0.3
                 while grep -q opt/workloads /proc/$PPID/maps; do sleep 0.05; done
                 {enter} {shlex.join(WORKLOAD)}"""
    assert run([*as_user(), "mpisample", "--engine", engine, "sh", "-c", script], timeout=30).stderr == ""
    check_family_was_sampled()
    assert collapse("--time", "cpu").count("workloads", "main", "computes") > 0.2 * RATE


@pytest.mark.parametrize("obstacle", ["hidden", "namesake", "no_proc", "no_proc_for_own_pids", "network"])
def test_an_obstacle_is_named_and_the_ring_takes_over(area, workloads, obstacle):
    image = small_image(workloads)
    proc, agent = ["--proc", "/proc"], ["--ro-bind", area / "lib", area / "lib"]
    options, cause = {"hidden": (proc, f"{area}/lib/mpisample is not mounted"),
                      "namesake": (proc, f"{area}/lib/mpisample is not mounted"),
                      "no_proc": (agent, "has no /proc"),
                      "no_proc_for_own_pids": ([*agent, "--unshare-pid"], "has no /proc"),
                      "network": ([*proc, *agent, "--unshare-all"], "own network namespace")}[obstacle]
    if obstacle == "namesake":
        namesake = image / area.relative_to("/") / "lib/mpisample/libmpisample-agent.so"
        namesake.parent.mkdir(parents=True)
        namesake.write_text("not a library")
    assert cause in the_message(*bwrap(image, *options), *WORKLOAD)
    check_family_was_sampled()


def test_a_mount_that_covers_the_agent(area, workloads):
    enter = [need("bwrap"), "--dev-bind", "/", "/", "--tmpfs", area / "lib"]
    assert "is not mounted there" in the_message(*enter, workloads, *WORKLOAD[1:])
    check_family_was_sampled()


def test_another_user_does_not_get_the_wrappers_memory(workloads):
    if os.geteuid() != 0:
        pytest.skip("changing the user needs root")
    job = [*as_user(), workloads, *WORKLOAD[1:]]
    assert run(["mpisample", *job]).stderr == ""
    [message] = messages(run(["mpisample", "unshare", "-m", *job]))
    assert "they run as another user" in message
    check_family_was_sampled()


def test_the_agent_is_not_preloaded_from_a_noexec_mount(area, workloads):
    image = small_image(workloads)
    folder = image / area.relative_to("/") / "lib"
    folder.mkdir(parents=True)
    script = f'mount --rbind /proc image/proc; mount --bind -o noexec {area}/lib {folder}; exec unshare -R image "$@"'
    assert "noexec" in the_message("unshare", "-Urm", "sh", "-ec", script, "sh", *WORKLOAD)
    check_family_was_sampled()


@pytest.mark.parametrize("libc", ["musl", "old_glibc"])
def test_an_image_with_another_c_library_runs_undisturbed(area, build, libc):
    source = "record/shows_start.c"
    if libc == "musl":
        run([need("musl-gcc"), "-O2", PROGRAMS / source, "-o", "shows_start"])
        image = empty_image("shows_start")
        add_files(image, f"/lib/ld-musl-{platform.machine()}.so.1")
    else:
        need(OLD_SYSROOT / "lib64/ld-linux-x86-64.so.2")
        libraries = OLD_SYSROOT / "usr/lib64"
        image = empty_image(build(source, f"--sysroot={OLD_SYSROOT}", f"-B{libraries}", f"-L{libraries}"))
        add_files(image, *(f"/lib64/{name}" for name in ("ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2",
                                                         "libpthread.so.0")), source=OLD_SYSROOT)
    command = [*bwrap(image, "--proc", "/proc", "--ro-bind", area / "lib", area / "lib"), "/opt/shows_start", "compute"]
    assert run([*as_user(), "mpisample", *command]).stdout == run([*as_user(), *command]).stdout
    assert "C library is musl, or a glibc that is too old" in the_message(*command)
    assert collapse("--time", "cpu").count("shows_start", "main") > 0.3 * RATE


def test_a_static_helper_of_an_unknown_runtime(build, workloads):
    helper = build("record/enters_image.c", f'-DIMAGE="{small_image(workloads)}"', "-static")
    assert "by way of a program that cannot carry it" in the_message("unshare", "-Urm", helper, *WORKLOAD)
    check_family_was_sampled()


@pytest.mark.parametrize("before", [[], ["--trace-mpi"], ["env"]], ids=["alone", "traced", "from_a_program"])
def test_a_set_user_id_runtime(build, workloads, before):
    """The kernel ends a thread's perf events at such an exec."""
    if os.geteuid() != 0:
        pytest.skip("making a set-user-id program needs root")
    helper = build("record/enters_image.c", f'-DIMAGE="{small_image(workloads)}"')
    Path(shutil.copy(helper, "shifter")).chmod(0o4755)
    assert "shifter is set-user-id" in the_message(*before, "./shifter", *WORKLOAD)
    check_family_was_sampled()


def test_no_message_where_no_agent_was_to_be_had(build, workloads):
    static = build("record/workloads.c", "-static")
    assert run([*as_user(), "mpisample", "unshare", "-Urm", static, *WORKLOAD[1:]]).stderr == ""
    check_family_was_sampled()
    enter = bwrap(small_image(workloads), "--unshare-all")
    assert run([*as_user(), "mpisample", "--engine", "ring", *enter, *WORKLOAD]).stderr == ""
    check_family_was_sampled()


def test_threads_get_a_ring_however_many_processes_idle_beside_them(workloads):
    script = 'for i in 1 2 3 4 5 6 7 8; do sleep 1 & done; "$@"; wait'
    the_message("sh", "-c", script, "sh", *bwrap(small_image(workloads)), *WORKLOAD)
    check_family_was_sampled()


def test_a_runtime_counts_only_when_it_runs_a_program():
    """docker's containers are its daemon's children."""
    Path("docker").write_text("#!/bin/sh\nsleep 0.3\n")
    Path("docker").chmod(0o755)
    assert messages(run(["mpisample", "./docker", "images"])) == []
    for before in ([], ["--engine", "ring"], ["sh", "-c", '"$0" "$@"; true']):
        [message] = messages(run(["mpisample", *before, "./docker", "run", "image"]))
        assert "docker has its daemon start them. They are not recorded." in message


def test_the_wrapper_inside_needs_the_containers_own_proc(workloads):
    job = ["mpisample", workloads, *WORKLOAD[1:]]
    [message] = messages(run([*as_user(), "unshare", "-Urpf", *job]))
    assert "runs unrecorded: /proc is missing, or is that of another pid namespace" in message
    assert run([*as_user(), "unshare", "-Urnpf", "--mount-proc", *job]).stderr == ""
    check_family_was_sampled()


def test_charliecloud_with_two_ranks(area, build):
    """It shares /tmp, where the tests keep the product, and not /var/tmp."""
    folder, shared = mpi_image(build)
    image = [*(f"--bind={path}:{path}" for path in shared), f"--cd={os.getcwd()}", folder]
    job = [need("ch-run"), *image, "--", *LATE_RANK]
    assert run_two_ranks("mpisample", *job) == ([], True)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as hidden:
        Path(hidden).chmod(0o755)
        shutil.copytree(area / "lib", f"{hidden}/lib")
        Path(hidden, "bin").mkdir()
        [message], has_agent = run_two_ranks(shutil.copy(area / "bin/mpisample", f"{hidden}/bin"), *job)
        assert f"{hidden}/lib/mpisample is not mounted there" in message and not has_agent
        (folder / hidden[1:]).mkdir()
        assert run_two_ranks(*order_in(message, [f"--bind={hidden}:{hidden}", *image])) == ([], True)
