"""The program starts, receives signals and ends as it would without the wrapper."""

import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import run, start
from recording import ENGINES, children_of, sample_files, state_of, wait_until


@pytest.fixture(params=ENGINES)
def wrapper(request):
    return ["mpisample", "--engine", request.param]


@pytest.mark.parametrize("script,status", [("exit 0", 0), ("exit 125", 125), ("kill -TERM $$", -signal.SIGTERM),
                                           ("kill -SEGV $$", -signal.SIGSEGV), ("kill -KILL $$", -signal.SIGKILL)])
def test_status_and_streams(wrapper, script, status):
    result = run([*wrapper, "sh", "-c", f'cat; echo "$1" >&2; {script}', "sh", "--ranks"], status, stdin_text="in")
    assert (result.stdout, result.stderr) == ("in", "--ranks\n")


def test_a_program_that_cannot_start_leaves_no_run(wrapper):
    Path("text").write_text("true\n")
    assert "PATH" in run([*wrapper, "no-such-program"], 127).stderr
    assert "Permission denied" in run([*wrapper, "./text"], 126).stderr
    assert sample_files() == []


def test_inherited_state(wrapper):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGURG, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGURG])
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        os.close(0)

    show = ("import os, resource, signal; print([signal.getsignal(n) for n in range(1, 32)], "
            "signal.pthread_sigmask(0, []), os.sched_getaffinity(0), os.listdir('/proc/self/fd'), os.umask(0), "
            "[resource.getrlimit(n) for n in range(15)], os.nice(0), open('/proc/self/timerslack_ns').read())")
    limit = ["prlimit", "--nofile=100:"]
    with open("passed", "w") as passed:
        outputs = [run([*limit, *command, "env", "/usr/bin/python3", "-c", show], preexec_fn=prepare,
                       pass_fds=[passed.fileno()]).stdout for command in ([], wrapper)]
    assert outputs[0] == outputs[1]


def test_a_reader_sees_the_program_close_its_output(wrapper):
    job = start([*wrapper, "sh", "-c", "exec >&-; read line"], stdin=subprocess.PIPE)
    assert job.stdout.read() == ""
    assert job.poll() is None
    job.communicate("\n")


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["wrapper", "group"])
def test_each_signal_arrives_exactly_once(build, wrapper, send):
    job = start([*wrapper, build("record/counts_signals.c")], stdin=subprocess.PIPE)
    job.stdout.readline()
    for number in [signal.SIGINT, signal.SIGTERM, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP, signal.SIGCHLD,
                   signal.SIGURG, signal.SIGSEGV, signal.SIGTSTP, signal.SIGCONT, signal.SIGPIPE, signal.SIGRTMIN + 1]:
        send(job.pid, number)
        assert int(job.stdout.readline()) == number
    for _ in range(5):
        send(job.pid, signal.SIGRTMIN)
    assert [int(job.stdout.readline()) for _ in range(5)] == [signal.SIGRTMIN] * 5
    time.sleep(0.3)
    assert job.communicate("") == ("", "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_orphan_stays_behind(wrapper, number):
    job = start([*wrapper, "sh", "-c", "echo up; exec sleep 100"])
    job.stdout.readline()
    children = children_of(job.pid)
    job.send_signal(number)
    assert job.wait(30) == -number
    wait_until(lambda: all(state_of(child) in (None, "Z") for child in children), 10)


def test_killing_our_group_ends_a_group_that_the_program_has_made(wrapper):
    job = start([*wrapper, "timeout", 100, "sh", "-c", "sleep 0.5; echo $$; exec sleep 100"])
    grandchild = int(job.stdout.readline())
    os.killpg(job.pid, signal.SIGKILL)
    wait_until(lambda: state_of(grandchild) in (None, "Z"), 10)


def test_a_signal_to_the_parent_reaches_the_launcher(wrapper):
    script = 'trap "echo parent" USR1; "$@" sh -c \'kill -USR1 $PPID; sleep 0.3; echo child\''
    assert run(["sh", "-c", script, "sh", *wrapper]).stdout == "child\nparent\n"


def test_job_control_in_a_terminal(wrapper):
    terminal, far_end = pty.openpty()
    shell = subprocess.Popen(["setsid", "--ctty", "bash", "--norc", "-i"], stdin=far_end, stdout=far_end,
                             stderr=far_end)

    def type_and_expect(keys, text):
        os.write(terminal, keys.encode())
        seen = b""
        while text.encode() not in seen:
            assert select.select([terminal], [], [], 30)[0], seen
            seen += os.read(terminal, 1000)

    try:
        type_and_expect(" ".join(wrapper) + " sh -c 'echo $((40+2)); read a; echo $a$a; exec sleep 100'\n", "42")
        type_and_expect("\x1a", "Stopped")
        type_and_expect("fg\nhi\n", "hihi")
        type_and_expect("\x03", "^C")
        type_and_expect("echo status=$?\n", "status=130")
    finally:
        shell.kill()
        shell.wait()
