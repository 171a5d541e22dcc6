"""The packages, the man pages and the completion, used from outside the checkout."""

import ast
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import BUILD, OPENMPI, ROOT, Profile, flamegraph_pl, need, run, unprivileged

COMMANDS = ["mpisample", "mpisample-collapse", "mpisample-report"]


@pytest.fixture(scope="module")
def packages(area):
    need("dpkg-shlibdeps")
    run([need("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", area / "packages"], cwd=area)
    return area / "packages"


@pytest.fixture(scope="module")
def prefix(packages):
    """The unpacked .deb."""
    run(["dpkg-deb", "--extract", *packages.glob("*.deb"), packages / "root"])
    return packages / "root/usr"


def check_main_job(prefix, build):
    """Runs the README's commands without privilege, and with nothing but this installation on the PATH."""
    user = [*unprivileged(), "env", f"PATH={prefix}/bin:/usr/bin:/bin"]
    program = build("names_alltoall.c", mpi=OPENMPI)
    run([*user, *OPENMPI.mpirun(2), "mpisample", "--engine", "agent", program, 0.2])
    profile = Profile(run([*user, "mpisample-collapse"]))
    assert profile.count("main", "MPI_Alltoall") > 100
    assert "MPI_Alltoall" in run(flamegraph_pl(), stdin_text=profile.text).stdout
    assert "MPI_Alltoall" in run([*user, "mpisample-report"]).stdout

    run([*user, *OPENMPI.mpirun(2), "mpisample", "-o", "traced", "--trace-mpi", program, 0])
    assert "MPI_Alltoall" in run([*user, "mpisample-report", "calls", "traced"]).stdout
    assert str(BUILD) not in run([*user, "mpisample", "-o", "maps", "cat", "/proc/self/maps"]).stdout


def test_the_main_job_runs_from_the_deb(prefix, build):
    check_main_job(prefix, build)


@pytest.mark.parametrize("name", ["my tools", "v1:2"])
def test_the_main_job_runs_from_the_moved_tarball(packages, build, work, name):
    run(["tar", "xf", *packages.glob("*.tar.gz")])
    shutil.move(*work.glob("mpisample-*"), name)
    if ":" in name:  # PATH cannot hold such a folder, so its user would link the commands.
        Path("links/bin").mkdir(parents=True)
        for command in COMMANDS:
            Path("links/bin", command).symlink_to(work / name / "bin" / command)
    check_main_job(work / ("links" if ":" in name else name), build)


def test_the_deb_depends_on_every_library_that_it_links(packages, prefix):
    depends = run(["dpkg-deb", "--field", *packages.glob("*.deb"), "Depends"]).stdout
    dynamic = run(["readelf", "--dynamic", *prefix.glob("bin/*"), *prefix.glob("lib/mpisample/*")]).stdout
    needed = set(re.findall(r"Shared library: \[(.*)\]", dynamic))
    owners = run(["dpkg", "--search", *(f"*/x86_64-linux-gnu/{library}" for library in needed)]).stdout
    assert {line.split(":")[0] for line in owners.splitlines()} == set(re.findall(r"(?:^|, )([^ ,\n]+)", depends))
    assert "mpi" not in depends and "PATH" not in dynamic


def help_of(*command):
    return run([*command, "--help"]).stdout


def options_of(*command):
    entries = re.findall(r"^  (-[\w,-]+)", help_of(*command), re.MULTILINE)
    return {name for entry in entries for name in entry.split(",")}


def subcommands_of(command):
    listing = re.search(r"^Subcommands:\n(.*?)\n\n", help_of(command), re.MULTILINE | re.DOTALL)
    return re.findall(r"^  (\w+)", listing[1], re.MULTILINE) if listing else []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_describes_every_option_and_no_other(prefix, command):
    page = prefix / f"share/man/man1/{command}.1"
    shown = run([need("groff"), "-man", "-Tascii", "-P-cbou", "-ww", page])
    assert shown.stderr == "" and run([command, "--version"]).stdout.split()[-1] in shown.stdout

    entries = " ".join(re.findall(r"^\.TP\n(.*)", page.read_text(), re.MULTILINE)).replace("\\-", "-")
    described = set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", re.sub(r"\\f.", " ", entries)))
    assert described == options_of(command).union(*(options_of(command, sub) for sub in subcommands_of(command)))
    assert all(f"\n.SS {sub}" in page.read_text() for sub in subcommands_of(command))


def completions(prefix, line):
    """What Tab offers at the end of the line."""
    words = shlex.split(line) + ([""] if line.endswith(" ") else [])
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _mpisample "$1" "${COMP_WORDS[-1]}"; printf '%s\\n' "${COMPREPLY[@]}" """
    result = run(["bash", "-c", script, prefix / "share/bash-completion/completions" / words[0], *words])
    assert result.stderr == ""
    return set(result.stdout.splitlines()) - {""}


@pytest.mark.parametrize("command", COMMANDS)
def test_completion_offers_every_option(prefix, command):
    assert completions(prefix, f"{command} -") >= options_of(command) >= {"--help", "--version"}
    for sub in subcommands_of(command):
        assert sub in completions(prefix, f"{command} ")
        assert completions(prefix, f"{command} {sub} -") == options_of(command, sub)


def test_completion_offers_values_and_programs(prefix):
    Path("run one").mkdir()
    Path("run.folded").touch()
    assert completions(prefix, "mpisample --engine ") == {"auto", "agent", "ring"}
    assert completions(prefix, "mpisample-collapse --view = u") == {"user"}
    assert completions(prefix, "mpisample-collapse --by rank,h") == {"rank,host"}
    assert completions(prefix, "mpisample-collapse --sysroot r") == {"run one"}
    assert completions(prefix, "mpisample-collapse --lines r") == {"run one", "run.folded"}
    assert completions(prefix, "mpisample -F 99 --ranks 0-63 : 8 mpisample-c") == {"mpisample-collapse"}
    assert completions(prefix, "mpisample-report diff --json r") == {"run one", "run.folded"}
    assert completions(prefix, "mpisample-report export --format p") == {"pprof", "perfetto"}
    assert "task-clock" in completions(prefix, "mpisample -e ta")
    assert completions(prefix, "mpisample ./a.out --e") == set()


def test_the_spack_recipe_has_our_version_and_the_syntax_of_python_3_6():
    version = run(["mpisample", "--version"]).stdout.split()[-1]
    recipe = (ROOT / "packaging/spack/packages/mpisample/package.py").read_text()
    assert f'version("{version}")' in recipe
    # An annotation such as list[str] parses there, but fails when it is evaluated.
    assert not any(isinstance(node, ast.Subscript) for node in ast.walk(ast.parse(recipe, feature_version=(3, 6))))
