#include "runtimes/libraries.hpp"

#include <catch2/catch.hpp>

using namespace mpisample::runtimes;

TEST_CASE("libraries are known by name") {
    const auto [name, kind, in_mpi] = GENERATE(table<std::string, LibraryKind, bool>({
        {"libmpi.so.40", LibraryKind::mpi, true},
        {"libmpich.so.12", LibraryKind::mpi, true},
        {"mca_btl_vader.so", LibraryKind::mpi, true},
        {"libopen-pal.so.40", LibraryKind::mpi, true},
        {"libopen_mpi.so.0", LibraryKind::mpi, true},
        {"hmca_bcol_basesmuma.so", LibraryKind::support, true},
        {"libshm-fi.so", LibraryKind::support, true},
        {"libucm.so.0", LibraryKind::system, false},
        {"pmix_mca_gds_hash.so", LibraryKind::own, true},
        {"libmpiP.so", LibraryKind::own, false},
        {"libmpisample-agent.so", LibraryKind::own, false},
        {"libc-2.17.so", LibraryKind::system, false},
        {"libm.so.6", LibraryKind::language, false},
        {"", LibraryKind::own, false},
    }));
    CAPTURE(name);
    CHECK(library_kind(name) == kind);
    CHECK(is_part_of_mpi(name) == in_mpi);
    CHECK(is_c_library(name) == name.starts_with("libc-"));
}
