"""Where names come from when the binary is stripped, rebuilt, moved or gone."""

import functools
import http.server
import re
import shutil
import socket
import threading
from pathlib import Path

import pytest

from harness import OPENMPI, collapse, need, run

NO_COPIES = ["--keep-binaries", "0"]


def has_names(profile):
    return profile.count("main", "a", "kernel", "spin_[i]") > 0


def build_id(path):
    return re.search(r"Build ID: (\w+)", run(["readelf", "-n", path]).stdout)[1]


def move(source, destination):
    Path(destination).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, destination)


@pytest.fixture(params=["sha1", "none"])
def linking(request):
    return f"-Wl,--build-id={request.param}"


@pytest.fixture
def split(build):
    """split(FLAG...) leaves a stripped ./app and its debug file app.dbg."""
    def make(*flags, dwz=False):
        shutil.copy(build("names.c", "-g", *flags), "app")
        if dwz:
            run([need("dwz"), "-m", "shared.dwz", "app", shutil.copy("app", "twin")])
        run(["objcopy", "--only-keep-debug", "app", "app.dbg"])
        run(["objcopy", "--strip-all", "--add-gnu-debuglink=app.dbg", "app"])
    return make


def test_a_rebuilt_or_deleted_program_keeps_the_names_of_the_run(build, linking):
    run(["mpisample", shutil.copy(build("names.c", "-g", linking), "./app")])
    before = collapse("--lines").text

    shutil.copy(build("names.c", "-g", linking, "-DKERNEL=colony"), "app")
    rebuilt = collapse("--lines")
    assert rebuilt.text == before and "kernel" in before
    assert f"{Path.cwd()}/app is not of the build that ran" in rebuilt.messages

    Path("app").unlink()
    shutil.move("mpisample.data", "elsewhere")
    assert collapse("--lines", "elsewhere").text == before


def test_a_program_that_is_deleted_as_it_starts_keeps_its_names(build):
    shutil.copy(build("names.c", "-g", "-pie"), "app")
    run(["mpisample", "sh", "-c", "exec 3<app && rm app && exec /proc/self/fd/3"])
    assert has_names(collapse())


def test_without_a_copy_another_build_is_refused_by_name(build, linking):
    run(["mpisample", *NO_COPIES, shutil.copy(build("names.c", "-g", linking), "./app")])
    assert not list(Path("mpisample.data").rglob("*.elf"))
    assert has_names(collapse())

    move("app", f"root/{Path.cwd()}/app")
    assert f"cannot read {Path.cwd()}/app" in collapse().messages
    shutil.copy(build("names.c", "-g", linking, "-DKERNEL=colony"), "app")
    refused = collapse()
    assert "colony" not in refused.text and ";app+0x" in refused.text
    assert f"{Path.cwd()}/app is not of the build that ran" in refused.messages

    assert has_names(collapse("--sysroot", "root"))
    assert has_names(collapse("--debug-dir", f"root/{Path.cwd()}"))


def test_all_ranks_share_one_copy_and_the_limit_holds(build):
    program = build("names.c", "-g", "-pie")
    run([*OPENMPI.mpirun(4), "mpisample", "-o", "whole", program])
    assert len(list(Path("whole").rglob(f"{build_id(program)}*"))) == 1

    result = run([*OPENMPI.mpirun(4), "mpisample", "-o", "small", "--keep-binaries", "40K", program])
    assert 0 < sum(path.stat().st_size for path in Path("small").rglob("*.elf")) <= 40 * 1024
    assert re.search(r"kept no copy of .*--keep-binaries", result.stderr)


def test_a_debug_link_is_followed_and_checked(split, linking):
    split(linking)
    run(["mpisample", *NO_COPIES, "./app"])
    assert has_names(collapse())
    move("app.dbg", ".debug/app.dbg")
    assert has_names(collapse())
    move(".debug/app.dbg", "flat/app.dbg")
    mistyped = collapse("--debug-dir", "flta")
    assert not has_names(mistyped) and mistyped.messages.count("--debug-dir flta cannot be searched") == 1
    assert has_names(collapse("--debug-dir", "flat"))

    move("app", "ran")
    split(linking, "-DKERNEL=colony")
    move("ran", "app")
    stale = collapse()
    assert "colony" not in stale.text and "app.dbg is not of the build that ran" in stale.messages


def test_debug_and_dwz_files_by_build_id(split):
    split(dwz=True)
    run(["mpisample", *NO_COPIES, "./app"])
    assert has_names(collapse())

    def file_by_id(name):
        identity = build_id(name)
        move(name, f"root/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")

    file_by_id("app.dbg")
    move("shared.dwz", "hidden.dwz")
    without_dwz = collapse("--sysroot", "root")
    assert without_dwz.count("a", "kernel") > 0 and "shared.dwz" in without_dwz.messages
    file_by_id("hidden.dwz")
    assert has_names(collapse("--sysroot", "root"))
    assert has_names(collapse("--debug-dir", "root/usr/lib/debug"))


def test_debug_and_dwz_files_beside_the_program_are_kept(split):
    split(dwz=True)
    run(["mpisample", "./app"])
    for name in ("app", "app.dbg", "shared.dwz"):
        Path(name).unlink()
    assert has_names(collapse())


def test_symbols_that_are_embedded_as_on_fedora(split):
    split()
    run(["objcopy", "--strip-debug", "app.dbg", "mini"])
    Path("app.dbg").unlink()
    run([need("xz"), "mini"])
    run(["objcopy", "--add-section", ".gnu_debugdata=mini.xz", "app"])
    run(["mpisample", "./app"])
    assert collapse().count("main", "a", "kernel") > 0


def test_damaged_debug_information_costs_only_the_inlined_frames(build):
    program = build("names.c", "-g", "-gz=zlib")
    offset = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", run(["readelf", "-SW", program]).stdout)[1], 16)
    with open(shutil.copy(program, "app"), "r+b") as file:
        file.seek(offset + 40)
        file.write(bytes(64))
    run(["mpisample", "./app"])
    profile = collapse()
    assert profile.count("main", "a", "kernel") > 0 and ".debug_info is damaged" in profile.messages


@pytest.fixture
def server(work):
    """Serves ./served on the loopback interface, which is all that a debuginfod server does, and lists the requests."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=work / "served")) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", requests
        httpd.shutdown()


def test_debuginfod_is_asked_only_when_set_and_never_while_recording(split, server, work):
    need("debuginfod-find")
    url, requests = server
    settings = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(work / "cache"), "no_proxy": "127.0.0.1"}
    split()
    move("app.dbg", f"served/buildid/{build_id('app')}/debuginfo")
    run(["mpisample", "./app"], env=settings)
    assert not has_names(collapse())
    assert requests == []
    assert has_names(collapse(env=settings))


def test_a_silent_debuginfod_server_is_asked_once_and_hides_neither_others_nor_the_cache(split, server, work):
    need("debuginfod-find")
    split()
    move("app.dbg", f"served/buildid/{build_id('app')}/debuginfo")
    run(["mpisample", "sh", "-c", "./app; ./app"])

    def asking(urls, **more):
        return collapse(env={"DEBUGINFOD_URLS": urls, "DEBUGINFOD_CACHE_PATH": str(work / "cache"),
                             "no_proxy": "127.0.0.1", **more})

    with socket.create_server(("127.0.0.1", 0)) as listener:
        silent = f"http://127.0.0.1:{listener.getsockname()[1]}"
        profile = asking(silent)
        assert f"waiting for the debuginfod server {silent}" in profile.messages
        assert profile.messages.count("do not answer") == 1 and profile.total > 0 and not has_names(profile)
        listener.settimeout(0)
        assert build_id("app").encode() not in listener.accept()[0].recv(4096)
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert has_names(asking(f"{silent} {server[0]}"))
        assert has_names(asking(silent, DEBUGINFOD_TIMEOUT="1"))
