# UNTESTED: this recipe has never been run with Spack. docs/install.md says how it is meant to be used.
# Spack supplies the names that it uses, so the linters cannot check it.
# flake8: noqa
# mypy: ignore-errors

from spack.package import *


class Mpisample(CMakePackage):
    """A sampling profiler for MPI jobs. It links no MPI, so one build serves them all."""

    # There is no download address. Build from a checkout with `spack dev-build`.
    version("0.3.0")

    variant("otf2", default=True, description="Export traces to OTF2")
    variant("debuginfod", default=False, description="Fetch debug files from a debuginfod server")

    requires("platform=linux", msg="mpisample runs on Linux")
    requires("target=x86_64:", "target=aarch64:", msg="mpisample runs on x86-64 and AArch64")
    conflicts("%gcc@:10", msg="mpisample needs the C++20 of GCC 11")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("nlohmann-json", type="build")

    depends_on("elfutils")
    depends_on("elfutils+debuginfod", when="+debuginfod")
    depends_on("fmt@9:")
    depends_on("libdeflate")
    depends_on("libpfm4")
    depends_on("otf2@3:", when="+otf2")
    depends_on("utf8proc")
    depends_on("xz")
    depends_on("zstd")
    depends_on("zydis@4:", when="target=x86_64:")

    def cmake_args(self) -> "list[str]":
        return [self.define_from_variant("MPISAMPLE_OTF2", "otf2")]
