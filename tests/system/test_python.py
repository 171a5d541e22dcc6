"""Python functions stand among the native ones, in every version."""

import json
import os
from pathlib import Path

import pytest

from harness import OPENMPI, PROGRAMS, ROOT, collapse, need, run
from recording import in_order, messages

PYTHONS = Path(os.environ.get("MPISAMPLE_TEST_PYTHONS", "/var/tmp/mpisample-pythons"))
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]


def python(version):
    """3.11 is Debian's, which is stripped."""
    return need("/usr/bin/python3.11" if version == "3.11" else PYTHONS / version / "bin/python3")


def python_names(frames):
    """Without their classes and files."""
    return [frame.split(":")[2].split(".")[-1] for frame in frames if frame.startswith("py::")]


@pytest.fixture
def helper(build):
    return build("python/helper.c", "-shared", "-fPIC")


@pytest.mark.parametrize("version", VERSIONS)
def test_the_table_is_what_the_headers_say(version):
    headers = Path(python(version)).parents[1] / f"include/python{version}"
    run(["gcc", f"-I{headers}", f"-I{headers}/internal", PROGRAMS / "python/layout.c", "-o", "layout"])
    assert run(["./layout"]).stdout in (ROOT / "src/runtimes/python_layouts.hpp").read_text()


@pytest.mark.parametrize("version", VERSIONS)
def test_frames_stand_in_their_place(helper, version):
    script = PROGRAMS / "python/mixed.py"
    result = run(["mpisample", python(version), script, helper])
    assert not [line for line in messages(result) if "Python" in line]
    mesh = "" if version in ("3.9", "3.10") else "Mesh."
    profile = collapse("--time", "wall", "--threads", "all")
    start = ["py::<module>:mixed.py", "py::main:mixed.py"]
    for *outer, inner in [
            [*start, f"py::{mesh}__init__:mixed.py"],
            [*start, f"py::{mesh}order:mixed.py", "ffi_call", "spin_in_c"],
            [*start, "py::größe_网:mixed.py"],
            [*start, "py::consume:mixed.py", "py::produce:mixed.py"],
            [*start, "py::through_c:mixed.py", "call_back", "py::called_back:mixed.py"]]:
        count = profile.count(inner)
        assert count > 20 and profile.count_if(in_order(*outer, inner)) >= 0.95 * count, inner
    thread = ["_bootstrap", "_bootstrap_inner", "run", "in_thread"]
    assert profile.count_if(lambda frames: python_names(frames) == [*thread, "spin"]) > 20
    assert profile.count_if(lambda frames: python_names(frames) == [*thread, "nap"] and "[blocked]" in frames) > 50
    assert profile.count_if(lambda frames: python_names(frames)[:3] == ["<module>", "main", "join"]) > 50
    assert profile.count("py::in_thread:mixed.py", "py::main:mixed.py") == 0

    lines = {line.split("# in ")[1]: n for n, line in enumerate(script.read_text().splitlines(), 1) if "# in " in line}
    user = collapse("--view", "user", "--lines")
    for name, number in lines.items():
        assert user.count(f"py::{mesh}{name}:mixed.py:{number}") > 20
    spinning = [frames for frames, _ in user.stacks if python_names(frames)[-2:] == ["produce", "spin"]]
    assert spinning
    assert not any(frame.startswith(("_Py", "Py", "python")) for frames in spinning for frame in frames[1:])


@pytest.mark.parametrize("version", VERSIONS)
def test_a_restless_program_runs_as_alone(helper, version):
    command = [python(version), PROGRAMS / "python/restless.py", helper]
    assert run(["mpisample", "-F", "4000", *command]).stdout == run(command).stdout
    profile = collapse("--time", "cpu")
    calls = {(names[-2][:4], names[-1]) for frames, _ in profile.stacks
             if (names := python_names(frames)) and names[-1].startswith("for_")}
    assert calls == {("even", "for_even"), ("odds", "for_odds")}


def test_sites_and_blame_name_python_functions():
    run([*OPENMPI.mpirun(2), "mpisample", python("3.11"), PROGRAMS / "python/late_table.py"])
    assert "py::build_table" in run(["mpisample-report", "summary"]).stdout.split("\n\n")[1]
    sites = json.loads(run(["mpisample-report", "summary", "--json"]).stdout)["call_sites"]
    assert "py::step:late_table.py" in [site["caller"] for site in sites]
    user = collapse("--view", "user")
    in_step = user.count_if(lambda frames: frames[-3:-1] == ["py::<module>:late_table.py", "py::step:late_table.py"]
                            and frames[-1].startswith("MPI_"))
    assert in_step > 200


def test_a_free_threaded_build_keeps_its_c_frames():
    result = run(["mpisample", python("3.14t"), "-c", "for _ in range(3000000): pass"])
    assert sum("a free-threaded build of Python" in line for line in messages(result)) == 1
    profile = collapse("--view", "user")
    assert profile.count("_PyEval_EvalFrameDefault") > 10 and "py::" not in profile.text


@pytest.mark.parametrize("flags, message", [
    ("-DVERSION=0x036300f0", "an unknown version"), ("-DVERSION=0x030f00a1", "an unknown version"),
    ("-DVERSION=0x030c00f0 -DMARK=_Py_NegativeRefcount", "a debug build"), ("-DVERSION=0x030c00f0", None)])
def test_what_only_looks_like_python_keeps_its_c_frames(build, flags, message):
    result = run(["mpisample", build("python/other_build.c", "-rdynamic", *flags.split())])
    assert [message in line for line in messages(result) if "Python" in line] == ([True] if message else [])
    assert collapse().count("main", "_PyEval_EvalFrameDefault") > 20
