"""Nothing that mpisample writes costs the user a file, the job its disk, or a secret its secrecy."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from harness import BUILD, MPICH, collapse, need, run, start, unprivileged
from recording import sample_files

REPORT = "mpisample-report"
OTF2 = [REPORT, "export", "--format", "otf2"]
WRITERS = [["mpisample-collapse"], ["mpisample-collapse", "--list-runs"],
           *([REPORT, name] for name in ("summary", "callgraph", "html", "calls", "graph")),
           *([REPORT, "export", "--format", name] for name in ("pprof", "speedscope", "perfetto"))]


@pytest.fixture(scope="module")
def program(build):
    return build("fills_disk.c", "-g")


@pytest.fixture(scope="module")
def recorded(area, program):
    run(["mpisample", "-o", area / "files-safe", "--trace", "early", program])
    return area / "files-safe"


@pytest.fixture
def data(recorded):
    shutil.copytree(recorded, "mpisample.data")


@pytest.fixture
def close_fails(build):
    return lambda part: {"LD_PRELOAD": str(build("record/close_fails.c", "-shared", "-fPIC")), "CLOSE_FAILS": part}


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def refused(command, cause, **options):
    """The command fails, names the cause and a remedy, and changes no file."""
    before = contents()
    message = run(command, status=1, **options).stderr
    assert cause in message and "-o" in message
    assert contents() == before


@pytest.mark.parametrize("writer", WRITERS, ids=" ".join)
def test_no_output_overwrites_a_sample_file(data, writer):
    refused([*writer, "-o", sample_files()[0]], "part of a recording")


@pytest.mark.parametrize("pattern", ["*.mps", "*.elf"])
@pytest.mark.parametrize("make", [os.symlink, os.link, shutil.copy], ids=lambda make: make.__name__)
def test_a_recording_is_known_under_any_name(data, pattern, make):
    make(next(Path("mpisample.data").rglob(pattern)), "other")
    refused(["mpisample-collapse", "-o", "other"], "will not overwrite other")
    with open("other", "a") as appended:
        refused(["mpisample-collapse"], "will not overwrite standard output", stdout=appended)


@pytest.mark.parametrize("make", [os.rename, os.symlink, os.link], ids=lambda make: make.__name__)
def test_a_replaced_file_keeps_its_mode_and_links_and_outlives_a_failure(data, make, close_fails):
    Path("old").write_text("earlier\n" * 10000)
    os.chmod("old", 0o640)
    make("old", "result")
    refused(["prlimit", "--fsize=10", "mpisample-collapse", "-o", "result"], "File too large")
    refused(["mpisample-collapse", "-o", "result"], "quota", env=close_fails(os.getcwd()))
    run(["mpisample-collapse", "-o", "result"])
    assert Path("result").read_text() == collapse().text and mode("result") == 0o640
    assert make is os.rename or os.path.samefile("old", "result")
    assert Path("result").is_symlink() == (make is os.symlink)


def test_a_file_in_a_closed_folder_is_replaced_and_a_read_only_one_is_not(data):
    Path("closed").mkdir()
    for path, permissions in (("closed/open", 0o666), ("read-only", 0o444)):
        Path(path).write_text("earlier")
        os.chmod(path, permissions)
    os.chmod("closed", 0o555)
    refused([*unprivileged(), "mpisample-collapse", "-o", "read-only"], "Permission denied")
    run([*unprivileged(), "mpisample-collapse", "-o", "closed/open"])
    assert Path("closed/open").read_text() == collapse().text


def test_pipes_descriptors_and_dangling_links(data):
    expected = collapse().text
    assert collapse("-o", "/dev/stdout").text == expected
    run(["sh", "-c", "echo first >log; mpisample-collapse -o /dev/stdout >>log"])
    assert Path("log").read_text() == "first\n" + expected
    os.mkfifo("fifo")
    reader = start(["cat", "fifo"])
    run(["mpisample-collapse", "-o", "fifo"])
    assert reader.communicate(timeout=60)[0] == expected
    os.symlink("new", "link")
    run(["mpisample-collapse", "-o", "link"])
    assert Path("new").read_text() == expected


@pytest.mark.parametrize("writer", [*WRITERS, [REPORT, "--help"]], ids=" ".join)
def test_an_error_from_closing_standard_output(data, writer, close_fails):
    with open("result", "w") as result:
        assert "quota" in run(writer, status=1, stdout=result, env=close_fails("/result")).stderr


@pytest.mark.parametrize("part", [".mps", ".elf"])
def test_an_error_from_closing_a_recording(program, part, close_fails):
    assert "Disk quota exceeded" in run(["mpisample", program], env=close_fails(part)).stderr
    assert part != ".elf" or not any(path.stat().st_size for path in Path().rglob("*.elf"))


def test_otf2_replaces_its_own_archive(data):
    run([*OTF2, "-o", "out"])
    Path("out/notes").write_text("mine")
    os.chmod("out/traces", 0o700)
    os.chmod("out/traces.otf2", 0o600)
    run([*OTF2, "-o", "out"])
    assert sorted(os.listdir("out")) == ["notes", "traces", "traces.def", "traces.otf2"]
    assert (mode("out/traces"), mode("out/traces.otf2")) == (0o700, 0o600)
    refused(["prlimit", "--fsize=10", *OTF2, "-o", "out"], "cannot write")


@pytest.mark.parametrize("name", ["traces/notes.txt", "traces/0.evt", "traces/7.def", "traces.def", "traces.otf2"])
def test_otf2_deletes_nothing_else(data, name):
    run([*OTF2, "-o", "out"])
    shutil.copy(sample_files()[0], f"out/{name}")
    refused([*OTF2, "-o", "out"], f"out/{name} is in the way")


def test_otf2_leaves_the_archive_of_another_tool(data):
    run([*OTF2, "-o", "out"])
    anchor = Path("out/traces.otf2")
    anchor.write_bytes(anchor.read_bytes().replace(b"mpisample", b"Score-P 8"))
    refused([*OTF2, "-o", "out"], "is in the way")


def on_small_disk(kilobytes, taken, *arguments):
    """Records onto a file system of its own, and gives the messages and the kilobytes that stay free."""
    if os.geteuid() != 0:
        pytest.skip("a small file system needs root")
    Path("small").mkdir()
    script = (f'set -e; mount -t tmpfs -o size={kilobytes}k none small; head -c {taken}k /dev/zero >small/ballast; '
              '"$@"; cp -r small/data mpisample.data; df -k --output=avail small | tail -1')
    result = run([need("unshare"), "--mount", "sh", "-c", script, "sh", "mpisample", "-o", "small/data", *arguments])
    return result.stderr, int(result.stdout)


def kept_bytes():
    return sum(path.stat().st_size for path in Path("mpisample.data").rglob("*.elf"))


def until_said(count):
    """A shell command that waits for the wrapper's messages about space. A file marks each message of a run."""
    return f'until [ $(ls -A small/data/*/ | grep -c said) -ge $((said + {count})) ]; do sleep 0.1; done'


def fill(kilobytes):
    return f'said=$(ls -A small/data/*/ | grep -c said); head -c {kilobytes}k /dev/zero >small/job'


def test_binaries_give_way_first(program):
    messages, free = on_small_disk(4096, 1800, program)
    assert "short of space" in messages and kept_bytes() == 0 and free > 2100
    assert "short of space" not in collapse().messages


def test_binaries_are_given_up_when_the_job_needs_the_space(program):
    copied = 'until [ -n "$(find small -name "*.elf" -size +0)" ]; do sleep 0.1; done'
    emptied = 'while [ -n "$(find small -name "*.elf" -size +0)" ]; do sleep 0.1; done'
    messages, _ = on_small_disk(32768, 0, program, f"{copied}; {fill(18000)}; {emptied}")
    assert "copies of binaries were removed" in messages and kept_bytes() == 0
    assert collapse().count("main", "late") > 0


def test_traced_timelines_give_way_before_samples(program):
    messages, free = on_small_disk(4096, 2200, "--trace", "step", program)
    assert "left out of the timeline" in messages and "[lost]" not in messages and free > 1024
    assert collapse("--from", "0.001").count("main", "late") > 0
    [step] = [row for row in json.loads(run([REPORT, "calls", "--json"]).stdout)["functions"] if row["name"] == "step"]
    assert step["calls"] > 0 and step["calls"] % 10000 == 0


def test_counts_outlast_the_timeline(program):
    messages, free = on_small_disk(4096, 0, "--keep-binaries", 0, program, f"{fill(3400)}; {until_said(1)}")
    assert "not their times" in messages and free > 512
    counts, timeline = collapse(), collapse("--to", "1h")
    assert counts.count("main", "late") > 250 and timeline.count("late") == 0 and timeline.total == counts.total
    assert "not their times" in timeline.messages


def test_a_recording_goes_on_after_the_job_has_filled_the_disk_for_a_while(program):
    job = f"{fill(8000)} 2>/dev/null; {until_said(1)}; rm small/job"
    messages, _ = on_small_disk(4096, 0, "--keep-binaries", 0, program, job)
    profile = collapse()
    assert "counted as [lost]" in messages and "incomplete" not in profile.messages and profile.total > 900


def test_the_last_of_a_disk_is_left_alone(program):
    messages, free = on_small_disk(4096, 4032, program)
    assert "No space left" in messages and free == 64


MASKED = {
    "--password=a b;c": "--password=***", "TOKEN=x": "TOKEN=***", "-Dfoo.secret=x": "-Dfoo.secret=***",
    "-Dkey=x": "-Dkey=***", "--apiKey=x": "--apiKey=***", "PGPASSWORD=x": "PGPASSWORD=***",
    "--env=AWS_SECRET_ACCESS_KEY=x": "--env=AWS_SECRET_ACCESS_KEY=***",
    "db://me:p@ss@host:5/x": "db://me:***@host:5/x", "db://me:a/b@host": "db://me:***@host",
    "http://h/?token=x&n=1": "http://h/?token=***&n=1", '{"secret": "a b", "n": 1}': '{"secret": *** "n": 1}',
    "curl -H 'Authorization: Bearer x' h": "curl -H 'Authorization: ***' h",
    **{word: word for word in ("--keyword=x", "monkey=1", "--tokens=5", "--key-file=k", "http://h:80/a@b", "bypass=1")},
}


def test_secrets_are_masked_in_the_file_but_reach_the_program(program):
    script = 'TOKEN=x true --api-key "a b" --secret=\'c d\' -n 4; printf "%s\\n" "$@"; '
    pairs = ["--api-key", "x", "--tokens", "5", "--no-password", "--fast", "key", "y"]
    words = [*MASKED, *pairs]
    assert run(["mpisample", "sh", "-c", script + str(program), "sh", *words]).stdout.splitlines() == words
    command = json.loads(run([REPORT, "summary", "--json"]).stdout)["command"]
    assert command[2] == f'TOKEN=*** true --api-key *** --secret=*** -n 4; printf "%s\\n" "$@"; {program}'
    assert command[4:] == [*MASKED.values(), "--api-key", "***", *pairs[2:]]


def frame_at(binary, symbol, offsets, *options):
    start = int(next(line for line in run(["nm", binary]).stdout.splitlines() if line.endswith(f" {symbol}"))[:16], 16)
    result = run([need(BUILD / "tests/name_addresses"), binary, *options],
                 stdin_text="\n".join(f"{start + offset:x}" for offset in offsets))
    return [line.split("\t") for line in result.stdout.splitlines()]


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_folded_functions_are_marked_and_aliases_are_not(linker):
    need(f"ld.{linker}")
    Path("a.c").write_text("volatile int s; void left(void) { s++; } void right(void) { s++; }\n"
                           "void plain(void) { s--; } void other(void) __attribute__((weak, alias(\"plain\")));\n"
                           "int main() { left(); right(); other(); }\n")
    run(["gcc", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all", "a.c", "-o", "a"])
    assert frame_at("a", "right", [1])[0][0] == "left? (or right)"
    assert frame_at("a", "plain", [1])[0][0] in ("plain", "other")


def test_the_old_names_of_the_c_library_are_no_folded_functions():
    libc = run(["gcc", "-print-file-name=libc.so.6"]).stdout.strip()
    starts = [line[:16] for line in run(["nm", "-D", "--defined-only", libc]).stdout.splitlines()]
    names = run([need(BUILD / "tests/name_addresses"), libc, "--no-inline"], stdin_text="\n".join(starts)).stdout
    assert "\nfree\t" in names and "(or " not in names


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5 -gz", "-gdwarf-5 -fuse-ld=gold"])
def test_lines_of_discarded_code_do_not_cover_real_code(flags):
    Path("a.c").write_text("volatile int s;\nint main() { s++; s++; s++; s++; }\n"
                           "void unused(void) {\n" + "s++;\n" * 1000 + "}\n")
    run(["gcc", *flags.split(), "-ffunction-sections", "-Wl,--gc-sections", "a.c", "-o", "a"])
    assert {(Path(file).name, line) for _, file, line in frame_at("a", "main", range(60), "--lines")} == {("a.c", "2")}


def test_blame_says_what_it_assumes(build):
    run([*MPICH.mpirun(3), "mpisample", "--no-partners", build("traced_barriers.c", mpi=MPICH), 20])
    assert "separate groups" in run([REPORT]).stdout.replace("\n", " ")
    assert "separate groups" not in run([REPORT, "--ranks", "0-1"]).stdout.replace("\n", " ")
