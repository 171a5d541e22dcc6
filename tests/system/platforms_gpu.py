"""The tests that need a vendor's parts. scripts/test-gpu runs them."""

import fnmatch
import os
import re
from pathlib import Path

import pytest

from harness import MPICH, PROGRAMS, ROOT, need, run
from test_gpu import (KEEP_FRAMES, test_a_hang_names_the_call_and_no_frame_of_the_driver,  # noqa: F401
                      test_a_rank_whose_kernel_is_late_is_the_straggler, test_many_small_launches_are_a_finding)

HEADERS = Path(os.environ.get("MPISAMPLE_TEST_GPU_HEADERS", "/var/tmp/mpisample-gpu-headers"))


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    need("nvidia-smi")
    folder, sources = tmp_path_factory.mktemp("gpu"), PROGRAMS / "gpu"
    run([*MPICH.compiler(), *KEEP_FRAMES, "-g", "-c", sources / "steps.c", "-o", folder / "steps.o"])
    run([need("nvcc"), "-g", "-arch=native", sources / "runtime.cu", folder / "steps.o", "-lmpich",
         "-o", folder / "steps"])
    return folder / "steps"


def test_every_pattern_names_a_function_of_the_vendors_headers():
    files = [path for name in ("cuda.h", "cuda_runtime_api.h", "hip_runtime_api.h", "hsa.h",
                               "hsa_ext_amd.h", "ze_api.h")
             for path in HEADERS.rglob(name)] or pytest.skip("the headers are not unpacked")
    declared = set(re.findall(r"\b((?:cu|hip|hsa_|ze)\w+) ?\(", "".join(path.read_text() for path in files)))
    table = (ROOT / "src/analysis/mpi_state/gpu_rules.hpp").read_text()
    patterns = " ".join(re.findall(r'GpuRole::\w+, +"(.*)"', table)).split()
    assert len(patterns) > 50 and [pattern for pattern in patterns if not fnmatch.filter(declared, pattern)] == []
    declared.discard("cudaGridDependencySynchronize")  # Only kernels call it.
    assert [name for name in fnmatch.filter(declared, "*Synchronize")
            if not any(fnmatch.fnmatch(name, pattern) for pattern in patterns)] == []
