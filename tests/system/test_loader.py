"""The agent learns of libraries and steps into their functions, and the dynamic linker works as it does alone."""

import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, CONDA_MPICH, DEBIAN_MPIS, MPICH, OPENMPI, run
from reporting import hanging, report_json

BINDINGS = ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt"]
SHARED = ["-shared", "-fPIC"]
BOTH_MODES = pytest.mark.parametrize("options", [[], ["--trace-mpi"]], ids=["default", "traced"])


def same_as_alone(*command, options=(), before=(), **how):
    alone = run([*before, *command], **how).stdout
    profiled = run([*before, "mpisample", *options, *command], **how)
    assert (sorted(profiled.stdout.splitlines()), profiled.stderr) == (sorted(alone.splitlines()), "")
    return alone


def counts():
    return {row["name"]: row["calls"] for row in report_json("calls")["functions"]}


@pytest.fixture
def answer(build):
    return build("loader/answer.c", *SHARED)


@pytest.mark.parametrize("layout", [[], ["-Wl,--hash-style=sysv"], ["-Wl,-z,noseparate-code"], ["-Wl,-Bsymbolic"]])
@pytest.mark.parametrize("binding", BINDINGS)
def test_calls_are_seen(build, binding, layout):
    program = build("loader/asks.c", binding, build("loader/answer.c", *SHARED, *layout))
    assert same_as_alone(program, options=["--trace-mpi"]) == "1\n" and counts() == {"MPI_Barrier": 1}


@pytest.mark.parametrize("host_flags", [[], ["-pg"]])
@pytest.mark.parametrize("binding", BINDINGS)
def test_a_plugin_is_found_and_its_calls_are_seen(build, answer, binding, host_flags):
    plugin = build("loader/asks.c", *SHARED, binding, answer)
    host = build("loader/opens.c", binding, *host_flags, "-rdynamic", f"-Wl,--enable-new-dtags,-rpath,{plugin.parent}")
    assert same_as_alone(host, options=["--trace-mpi"]) == "1\n" and counts() == {"MPI_Barrier": 1}
    assert Path("gmon.out").exists() == bool(host_flags)


@BOTH_MODES
@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-fno-plt",), ("-fno-PIE", "-no-pie")])
def test_addresses_are_as_alone_and_calls_through_them_are_seen(build, answer, flags, options):
    output = same_as_alone(build("loader/asks.c", "-DCOMPARES", *flags, answer), options=options)
    assert "equal 1 1 1\nabsent 1 1\nMPI_Barrier in " in output
    assert not options or counts() == {"MPI_Barrier": 4}


@pytest.mark.parametrize("steps, answers", [
    ("local linked global other call 0", [2]),
    ("local linked call 0 global other call 0", [1, 1]),
    ("local answer local unlinked global other call 1", [2]),
    ("local unlinked global other call 0 close 1 call 0", [2, 2]),
    ("global other local unlinked call 1 close 0 call 1", [2, 2]),
    ("local linked call 0 close 0 local linked call 1 close 1 local second call 2", [1, 1, 2]),
    ("local linked local second call 0 call 1", [1, 2]),
])
def test_a_lazy_plugin_binds_as_alone(build, answer, steps, answers):
    plugin = ("loader/asks.c", *SHARED, "-Wl,-z,lazy")
    other = build("loader/answer.c", *SHARED, "-DANSWER=2")
    libraries = {"answer": answer, "other": other, "linked": build(*plugin, answer), "second": build(*plugin, other),
                 "unlinked": build(*plugin)}
    command = [build("loader/in_order.c"), *(libraries.get(word, word) for word in steps.split())]
    assert [int(line) for line in same_as_alone(*command, options=["--trace-mpi"]).split()] == answers
    assert counts() == {"MPI_Barrier": len(answers)}


def test_the_code_of_a_large_library_is_not_read(build, answer):
    plugin = build("loader/large.c", "-DPLUGIN", *SHARED, "-fno-plt", answer)
    alone, profiled = (int(run([*before, build("loader/large.c"), plugin]).stdout) for before in ([], ["mpisample"]))
    assert profiled - alone < 1000  # Its code has over 7,000 pages.


def test_the_agent_imports_nothing_that_enters_the_dynamic_linker():
    for library in (BUILD / "lib/mpisample").glob("libmpisample-agent*.so"):
        imports = run(["nm", "-D", "--undefined-only", library]).stdout
        assert "_r_debug" in imports and not re.search(r" dl\w+", imports)


def test_dladdr_through_a_handle_on_libc(answer):
    script = f"""import ctypes
place = (ctypes.c_char_p * 4)()
ctypes.CDLL("libdl.so.2").dladdr(ctypes.CDLL("{answer}").MPI_Barrier, place)
print(place[0], place[2])"""
    assert "MPI_Barrier" in same_as_alone("/usr/bin/python3", "-c", script)


def test_a_users_helpers_are_not_taken_for_mpi(build):
    library = build("loader/answer.c", *SHARED, "-DPMPI_Comm_size=unused", "-DMPI_Barrier=mpi_barrier")
    assert same_as_alone(build("loader/asks.c", "-DMPI_Barrier=mpi_barrier", library), options=["--trace-mpi"]) == "1\n"
    assert counts() == {}


def test_dlsym_beside_a_callback_of_dl_iterate_phdr():
    script = """import ctypes, threading
libc = ctypes.CDLL(None)
visit = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)(lambda *_: 0)
lister = threading.Thread(target=lambda: [libc.dl_iterate_phdr(visit, None) for _ in range(50)])
lister.start()
while lister.is_alive():
    libc["getpid"]
print("done")"""
    assert same_as_alone("/usr/bin/python3", "-c", script) == "done\n"


@BOTH_MODES
@pytest.mark.parametrize("mpi", DEBIAN_MPIS)
def test_a_first_call_while_another_thread_is_in_dlopen(build, mpi, options):
    command = [build("loader/scenes.c", "-rdynamic", mpi=mpi), "first_call_during_dlopen",
               build("loader/scenes.c", "-DPLUGIN", *SHARED, mpi=mpi)]
    assert same_as_alone(*command, options=options, before=mpi.mpirun(1)) == "the constructor got 1\n"


@BOTH_MODES
def test_dlerror_outlasts_a_first_call(build, options):
    assert "libnosuch.so" in same_as_alone(build("loader/scenes.c", "-rdynamic", mpi=MPICH), "dlerror", options=options)


@pytest.mark.parametrize("mpi", [MPICH, CONDA_MPICH])
def test_an_mpi_can_be_unloaded_and_started_again(build, mpi):
    """Open MPI leaves pointers into its old copy, and crashes on this now and then by itself."""
    plugin = build("loader/scenes.c", "-DPLUGIN", *SHARED, mpi=mpi)
    command = [build("loader/in_order.c"), "local", plugin, "call", 0, "close", 0, "local", plugin, "call", 1]
    for options in ([], ["--trace-mpi"]):
        shutil.rmtree("mpisample.data", ignore_errors=True)
        assert same_as_alone(*command, options=options) == "sum 1\n" * 2
    assert report_json("messages")["collectives"][0]["bytes_out"] == 8


@pytest.mark.parametrize("binding", BINDINGS)
def test_a_pmpi_tool_sees_its_true_callers(build, binding):
    tool = build("loader/tool.c", *SHARED, mpi=MPICH)
    output = same_as_alone(build("loader/scenes.c", binding, mpi=MPICH), "collectives", env={"LD_PRELOAD": str(tool)})
    assert output == "barrier from scenes\nbcast from scenes\n" * 2


@pytest.mark.parametrize("tool", ["tool.c", "unseen_start.c"])
def test_the_world_has_partners_where_a_tool_starts_mpi(build, tool):
    preload = f"LD_PRELOAD={build('loader/' + tool, *SHARED, mpi=OPENMPI)}"
    with hanging(OPENMPI, "env", preload, build("waits.c", mpi=OPENMPI), "deadlock") as hang:
        assert [rank["waits_for"] for rank in hang["ranks"]] == [[1], [2], [1]]


@pytest.mark.parametrize("seed, options", [(1, []), (2, ["-F", 999]), (3, ["--trace-mpi"]),
                                           (4, ["--trace-mpi", "--trace", "work"])])
def test_threads_that_mix_all_of_it_under_locks_of_their_own(build, seed, options):
    plugins = [build("loader/stress.c", "-DPLUGIN", *SHARED, *flags, mpi=MPICH)
               for flags in ([], ["-fno-plt"], ["-Wl,--no-as-needed", build("loader/answer.c", *SHARED)])]
    program = build("loader/stress.c", "-fopenmp", "-rdynamic", "-Wl,-z,now", mpi=MPICH)
    assert same_as_alone(program, seed, 300, *plugins, options=options, env={"OMP_WAIT_POLICY": "passive"}) == "done\n"
