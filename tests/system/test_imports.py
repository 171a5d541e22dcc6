"""The agent's redirection of imports, by itself."""

import platform

import pytest

from harness import BUILD, ROOT, run

BINDINGS = ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt"]


@pytest.fixture
def preloaded(build):
    library = build("imports/redirecting.cpp", "-std=c++20", "-O0", "-shared", "-fPIC", "-fvisibility=hidden",
                    f"-I{ROOT}/src", f"-I{BUILD}/headers/arch",
                    ROOT / "src/arch" / platform.machine() / "loader_calls.S")
    return {"LD_PRELOAD": str(library)}


@pytest.fixture
def answer(build):
    return build("imports/answer.c", "-shared", "-fPIC")


@pytest.mark.parametrize("binding", BINDINGS)
def test_calls_are_redirected(build, preloaded, answer, binding):
    assert run([build("imports/asks.c", binding, answer)], env=preloaded).stdout == "101\n"


@pytest.mark.parametrize("binding", BINDINGS)
def test_a_plugin_is_found_and_redirected(build, preloaded, answer, binding):
    plugin = build("imports/asks.c", "-shared", "-fPIC", binding, answer)
    host = build("imports/opens.c", binding, f"-Wl,--enable-new-dtags,-rpath,{plugin.parent}", "-ldl")
    assert run([host], env=preloaded).stdout == "101\n"


@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-fno-plt",), ("-fno-PIE", "-no-pie")])
def test_addresses_compare_as_alone(build, preloaded, answer, flags):
    program = build("imports/asks.c", "-DCOMPARES", *flags, answer, "-ldl")
    assert run([program], env=preloaded).stdout.split() in (["1", "same"], ["101", "same"])


@pytest.mark.parametrize("steps, answers", [
    ("local linked global other call 0", [2]),
    ("local linked call 0 global other call 0", [1, 1]),
    ("local answer local unlinked global other call 1", [2]),
    ("local unlinked global other call 0 close 1 call 0", [2, 2]),
    ("global other local unlinked call 1 close 0 call 1", [2, 2]),
])
def test_a_lazy_plugin_binds_as_alone(build, preloaded, answer, steps, answers):
    plugin = ("imports/asks.c", "-shared", "-fPIC", "-Wl,-z,lazy")
    libraries = {"answer": answer, "other": build("imports/answer.c", "-shared", "-fPIC", "-DANSWER=2"),
                 "linked": build(*plugin, answer), "unlinked": build(*plugin)}
    command = [build("imports/in_order.c", "-ldl"), *(libraries.get(word, word) for word in steps.split())]
    for env in ({}, preloaded):
        assert [int(line) % 100 for line in run(command, env=env).stdout.split()] == answers
