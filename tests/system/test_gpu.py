"""Jobs that wait for a GPU, with a stand-in driver. platforms_gpu.py runs these on a real one."""

import re
import sys
from pathlib import Path

import pytest
from pytest import approx

from harness import MPICH, PROGRAMS, collapse, run
from reporting import STATES, by_name, hanging, report, report_json

KEEP_FRAMES = ["-O2", "-fno-optimize-sibling-calls"]


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    folder, sources = tmp_path_factory.mktemp("gpu"), PROGRAMS / "gpu"
    run(["gcc", *KEEP_FRAMES, "-shared", "-fPIC", "-s", sources / "driver.c", "-o", folder / "libcuda.so.580.1"])
    run([*MPICH.compiler(), *KEEP_FRAMES, "-g", sources / "steps.c", sources / "runtime.c", folder / "libcuda.so.580.1",
         "-o", folder / "steps"])
    return folder / "steps"


def record(steps, mode, *settings):
    waited_s = float(run(["env", *settings, *MPICH.mpirun(2), "mpisample", steps, mode]).stdout)
    return waited_s, report_json("summary")


@pytest.mark.parametrize("settings", [[], ["BLOCKING_SYNC=1"]], ids=["spinning", "asleep"])
def test_a_rank_whose_kernel_is_late_is_the_straggler(steps, settings):
    waited_s, summary = record(steps, "late", *settings)
    early, late = summary["ranks"]
    assert late["gpu_wait_s"] == approx(waited_s, abs=0.1 * waited_s + 0.3 * late["preempted_s"])
    assert early["gpu_wait_s"] < 0.1 * waited_s and late["compute_s"] < 0.1 * waited_s
    assert sum(late[state] for state in STATES) == approx(late["elapsed_s"], rel=0.05)

    finding = summary["findings"][0]
    assert (finding["kind"], finding["ranks"], finding["function"]) == ("imbalance", [1], "finish_step")
    assert "GPU, in cudaDeviceSynchronize from finish_step" in finding["text"] and summary["stragglers"] == [1]
    assert (summary["blame"][0]["function"], summary["blame"][0]["caller"]) == ("cudaDeviceSynchronize", "finish_step")
    assert summary["efficiency"]["load_balance"] == approx(0.53, abs=0.1)
    text = report("summary", "--all").stdout
    assert "counts as work" in text and not re.search(r"libcuda\S*\+0x|libcudart_static", text)


def test_the_user_view_ends_at_the_call_and_a_copy_is_waiting(steps):
    waited_s, summary = record(steps, "copy")
    assert summary["ranks"][1]["gpu_wait_s"] > 0.8 * waited_s
    site = summary["call_sites"][0]
    assert (site["call"], site["caller"]) == ("cudaMemcpy", "fetch")
    assert "cudaMemcpy" not in by_name(summary["mpi_calls"]) and "[GPU driver]" not in by_name(summary["functions"])
    stacks = run(["mpisample-collapse", "--view", "user"]).stdout
    assert ";main;fetch;cudaMemcpy " in stacks and ";launch;cudaLaunchKernel " in stacks and "libcuda" not in stacks
    assert collapse().count("cuMemcpyDtoH_v2") > 0.7 * 999 * (2 * waited_s - sum(
        rank["preempted_s"] for rank in summary["ranks"]))
    assert "gpu_idle" not in by_name(summary["findings"], "kind")


def test_python_is_the_caller_of_a_call_through_ctypes_also_on_another_thread(steps):
    run(["gcc", *KEEP_FRAMES, "-shared", "-fPIC", PROGRAMS / "gpu/runtime.c", steps.parent / "libcuda.so.580.1", "-o",
         "libkernels.so"])
    Path("job.py").write_text("import ctypes, threading\ngpu = ctypes.CDLL('./libkernels.so')\n"
                              "def step():\n    gpu.launch(ctypes.c_double(0.4))\n    gpu.cudaDeviceSynchronize()\n"
                              "step()\nhelper = threading.Thread(target=step)\nhelper.start()\nhelper.join()\n")
    run(["mpisample", "/usr/bin/python3", "job.py"])
    summary = report_json("summary")
    site = summary["call_sites"][0]
    assert (site["call"], site["caller"]) == ("cudaDeviceSynchronize", "py::step:job.py")
    assert "for a GPU, which may be what the main threads sleep for" in " ".join(summary["caveats"])


def test_the_programs_own_function_is_no_call_of_a_gpu():
    Path("own.c").write_text("volatile long sink;\n__attribute__((noipa)) void cudaMemcpyHalo(void) {\n"
                             "    for (long i = 0; i < 200000000; ++i) sink = i;\n}\n"
                             "int main(void) { cudaMemcpyHalo(); }\n")
    run(["gcc", *KEEP_FRAMES, "own.c", "-o", "own"])
    run(["mpisample", "./own"])
    [rank] = report_json("summary")["ranks"]
    assert rank["gpu_wait_s"] == 0 and rank["compute_s"] > 0.02


def test_many_small_launches_are_a_finding(steps):
    _, summary = record(steps, "launch")
    finding = by_name(summary["findings"], "kind")["gpu_idle"]
    assert (finding["function"], finding["caller"]) == ("launch", "many_kernels")
    assert "cudaLaunchKernel" in finding["text"]
    for rank in summary["ranks"]:
        assert rank["gpu_launch_s"] > 5 * (rank["gpu_wait_s"] + rank["compute_s"]) and rank["gpu_other_s"] > 0.01


def test_a_hang_names_the_call_and_no_frame_of_the_driver(steps):
    with hanging(MPICH, steps, "hang") as hang:
        text = report("hang").stdout
    stand = hang["ranks"][1]
    assert hang["roots"] == [1] and (stand["gpu_call"], stand["function"]) == ("cudaDeviceSynchronize", "finish_step")
    assert "cudaDeviceSynchronize in finish_step" in text and "libcuda" not in text and "deadlock" not in text


WORKER = """import os, time
def work(end):
    while time.process_time() < end: pass
work(0.15 * (1 + int(os.environ["RANK"])))
"""


@pytest.mark.parametrize("is_outside", [False, True], ids=["before each worker", "before the launcher"])
def test_the_workers_of_torchrun_are_ranks(is_outside):
    Path("worker.py").write_text(WORKER)
    for node in range(2):
        task = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_PROCID": str(node), "SLURM_STEP_NUM_TASKS": "2"}
        launcher, worker = [sys.executable, PROGRAMS / "gpu/launcher.py", node], [sys.executable, "worker.py"]
        run(["mpisample", *launcher, *worker] if is_outside else [*launcher, "mpisample", *worker], env=task)
    result = report("summary", "--json")
    assert "more than one process" not in result.stderr and "missing" not in result.stderr
    assert [rank["rank"] for rank in report_json("summary")["ranks"]] == [0, 1, 2, 3]
    for rank in range(4):
        assert collapse("--ranks", rank).count("py::work:worker.py") / 999 == approx(0.15 * (1 + rank), abs=0.07)
    assert (collapse().count("py::<module>:launcher.py") > 0) == is_outside
