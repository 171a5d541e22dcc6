"""The loops that are found in the instructions, held against the compilers' own reports."""

import re
from pathlib import Path

import pytest

from harness import MPICH, PROGRAMS, need, run
from remedies import TUNED_BLAS
from reporting import report, report_json

AVX = ["-O3", "-mavx2"]


def compile_kernels(compiler, *flags):
    """Gives the line of each function's loop, and the vector width that the compiler reports for it."""
    source = PROGRAMS / ("kernels.f90" if compiler == "gfortran" else "kernels.c")
    asks = ["-Rpass=loop-vectorize"] if compiler == "clang" else ["-fopt-info-vec-optimized", "-fno-inline"]
    said = run([need(compiler), *flags, *asks, source, "-o", "kernels", "-lm"]).stderr
    loops, function = {}, None
    for line, text in enumerate(source.read_text().splitlines(), 1):
        function = (re.findall(r"^(?:KERNEL void|subroutine) (\w+)", text) or [function])[0]
        if element := re.search(r"(?://|!) (\d+)$", text):
            here = "\n".join(re.findall(rf"(?m)^.*{source.name}:{line}:.*$", said))
            widths = [8 * int(size) for size in re.findall(r"loop vectorized using (\d+) byte", here)]
            widths += [int(lanes) * int(element[1]) for lanes in re.findall(r"vectorization width: (\d+)", here)
                       if lanes != "1"]
            loops[function] = (line, max(widths, default=0))
    return loops


def hottest_loops(*arguments):
    """By function. The list has the hottest first."""
    return {loop["function"].rstrip("_"): loop for loop in reversed(report_json("loops", *arguments)["loops"])}


@pytest.mark.parametrize("flags", [[*AVX, "-g"], ["-O3"], ["-O1", "-g"]], ids=" ".join)
@pytest.mark.parametrize("compiler", ["gcc", "clang", "gfortran"])
def test_the_width_is_that_of_the_compilers_report(compiler, flags):
    wanted = compile_kernels(compiler, *flags)
    run(["mpisample", "-F", 999, "./kernels", 0.12])
    found = hottest_loops()
    assert len(wanted) >= 3
    assert {name: found[name]["vector_bits"] for name in wanted} == {name: bits for name, (_, bits) in wanted.items()}
    for name, (line, _) in wanted.items():
        # gfortran gives all of a vectorised loop to the line of its body.
        assert found[name]["line"] in ((line, line + (compiler == "gfortran")) if "-g" in flags else [None])
        assert 0 < found[name]["self_s"] < 0.2


def test_the_samples_of_a_loop_are_divided():
    compile_kernels("gcc", *AVX, "-g")
    run(["mpisample", "-F", 999, "./kernels", 0.3])
    found = hottest_loops()
    assert found["quotient"]["division_share"] > 0.4 and found["triad"]["division_share"] == 0
    assert found["sines"]["call_share"] > 0.7 and found["triad"]["call_share"] == 0
    assert found["triad"]["load_share"] > 0.1
    assert {loop["bound"] for loop in found.values()} <= {None, "memory?"}

    listing = report_json("loops", "--function", "quotient")
    assert {loop["function"] for loop in listing["loops"]} == {"quotient"} and listing["cpu_vector_bits"] >= 256
    hottest = max(listing["instructions"], key=lambda instruction: instruction["self_s"])
    assert hottest["text"].startswith("vdivpd")
    assert (hottest["depth"], hottest["line"]) == (1, found["quotient"]["line"])
    assert re.search(r"% .* kernels.c:\d+ +\| vdivpd", report("loops", "--function", "quotient").stdout)
    assert "no function" in report("loops", "--function", "absent", status=1).stderr.lower()


def test_loops_outlive_a_rebuild():
    compile_kernels("gcc", *AVX, "-g")
    run(["mpisample", "-F", 999, "./kernels", 0.12])
    run(["mpisample", "-F", 999, "-o", "bare", "--keep-binaries", 0, "./kernels", 0.12])
    before = hottest_loops()
    compile_kernels("gcc", "-O1")
    after = hottest_loops()
    for name in ("triad", "polynomial", "recurrence"):
        assert after[name] == before[name] and after[name]["line"]
    bare = report("loops", "bare")
    assert "is gone or rebuilt" in bare.stderr and "triad" not in bare.stdout


def test_a_stripped_kernel_in_assembly_has_its_loops(build):
    library = Path(TUNED_BLAS.split("=")[1])
    assert ".symtab" not in run(["readelf", "-S", library]).stdout
    program = build("slow.c", "-fopenmp", mpi=MPICH)
    run(["env", TUNED_BLAS, "OPENBLAS_NUM_THREADS=1", "OPENBLAS_CORETYPE=Haswell", "mpisample", program, "much-blas"])
    loops = report_json("loops")["loops"]
    assert "libopenblas" in loops[0]["module"] and loops[0]["vector_bits"] == 256 and loops[0]["depth"] > 1
    assert sum(loop["share"] for loop in loops) > 0.7
