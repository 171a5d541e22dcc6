#include "runtimes/libraries.hpp"

#include <algorithm>
#include <initializer_list>

namespace mpisample::runtimes {
namespace {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool is_part_of_mpi(std::string_view file_name) {
    // UCX's libucm is left out: it runs inside mmap and malloc, and rewrites their code.
    const bool is_fabric_provider = file_name.ends_with("-fi.so");
    return is_fabric_provider ||
           starts_with_any(file_name, {"libmpi.so",   "libmpi_",     "libmpich",   "libmpifort", "libmpicxx",
                                       "libopen-pal", "libopen-rte", "libmca_",    "mca_",       "libpmi",
                                       "pmix_mca_",   "libucp.",     "libucs.",    "libuct.",    "libuct_",
                                       "libucc",      "libhcoll",    "libfabric.", "libpsm2.",   "libpsm_infinipath"});
}

bool is_loader(std::string_view file_name) {
    return starts_with_any(file_name, {"ld-linux", "ld-2."});
}

bool is_c_library(std::string_view file_name) {
    return starts_with_any(file_name, {"libc.so", "libc-2.", "libpthread.so", "libpthread-2.", "libdl.so", "libdl-2.",
                                       "librt.so", "librt-2."});
}

}  // namespace mpisample::runtimes
