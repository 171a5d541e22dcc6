#include "record/calls/rules.hpp"

#include <sys/mman.h>

#include <catch2/catch.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

using namespace mpisample;
using namespace std::string_literals;
using record::calls::Rules;

namespace {

constexpr record::calls::Library program{"/home/u/ocean", true, false};
constexpr record::calls::Library solver{"/opt/lib/libsolver.so.2.1", false, false};
constexpr record::calls::Library libmpi{"/usr/lib/libmpi.so.40", false, true};
constexpr record::calls::Library libc{"/usr/lib/libc.so.6", false, false};

Rules from_pattern(const std::string& pattern) {
    record::calls::Options options;
    options.patterns = {pattern};
    return Rules(options);
}

Rules from_config(const std::string& text, record::calls::Options options = {}) {
    const base::Descriptor file(memfd_create("config", 0));
    base::write_all(file.get(), {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()});
    options.config_file = "/proc/self/fd/" + std::to_string(file.get());
    return Rules(options);
}

bool patches(Rules rules, const record::calls::Library& library, const std::string& name) {
    return rules.patches(library, {&name, 1}) && rules.patches_in(library);
}

}  // namespace

TEST_CASE("a pattern matches a function by any of its short names") {
    const auto [pattern, name] = GENERATE(table<const char*, const char*>({
        {"smooth", "grid::smooth(double, int) const"},
        {"grid::smooth", "grid::smooth(double, int)"},
        {"grid::sm*", "grid::smooth(double, int)"},
        {"Grid::at", "double& ns::Grid<std::pair<int, int> >::at<3>(int)"},
        {"operator[]", "Grid::operator[](int)"},
        {"Grid::operator()", "Grid::operator()(int)"},
        {"helper", "(anonymous namespace)::helper(char*)"},
        {"advect", "advect_"},
        {"advect", "ocean::advect"},
        {"step", "step.constprop.0"},
        {"grid::smooth(double,int)", "grid::smooth(double, int)"},
        {"Grid::name(char const *)", "geo::Grid::name[abi:cxx11](char const*) const"},
        {"twice<int>", "int geo::twice<int>(int)"},
        {"geo::twice(int)", "int geo::twice<int>(int)"},
        {"Compute_Flux", "compute_flux_"},
    }));
    CAPTURE(pattern, name);
    CHECK(patches(from_pattern(pattern), program, name));
    CHECK_FALSE(patches(from_pattern(pattern + "x"s), program, name));
}

TEST_CASE("a pattern tells overloads apart, and letter case outside Fortran") {
    CHECK_FALSE(patches(from_pattern("smooth(int)"), program, "grid::smooth(double, int)"));
    CHECK_FALSE(patches(from_pattern("twice<int>"), program, "long twice<long>(long)"));
    CHECK_FALSE(patches(from_pattern("Solve"), program, "solve"));
    CHECK_FALSE(patches(from_pattern("MPI_Send"), libmpi, "mpi_send_"));
    const std::string names[] = {"__ocean_MOD_advect", "ocean::advect"};
    CHECK(from_pattern("Ocean::Adv*").patches(program, names));
}

TEST_CASE("a library may be named with or without its prefix and version") {
    for (const char* library : {"libsolver.so.2.1", "libsolver.so", "libsolver", "solver", "libsol*", "/opt/*"}) {
        CHECK(patches(from_pattern("*@"s + library), solver, "f"));
        CHECK_FALSE(patches(from_pattern("*@"s + library), libmpi, "f"));
    }
    CHECK_FALSE(patches(from_pattern("*@libsol"), solver, "f"));
    for (const char* wrong : {"", "@libm", "f@"}) CHECK_THROWS_AS(from_pattern(wrong), base::UsageError);
}

TEST_CASE("a glob without a library does not reach further than was meant") {
    CHECK(patches(from_pattern("*"), program, "f"));
    CHECK_FALSE(patches(from_pattern("*"), solver, "f"));
    CHECK(patches(from_pattern("f*"), solver, "factor"));
    CHECK_FALSE(patches(from_pattern("f*"), libc, "free"));
    CHECK(patches(from_pattern("free"), libc, "free"));
}

TEST_CASE("a function that the MPI wrappers record is not patched as well") {
    record::calls::Options options;
    options.mpi_internals = true;
    CHECK_FALSE(patches(Rules(options), libmpi, "PMPI_Send"));
    CHECK(patches(Rules(options), libmpi, "ompi_request_default_wait"));
    CHECK(patches(from_pattern("MPI_Send"), libmpi, "MPI_Send"));
}

TEST_CASE("later lines of a configuration win") {
    const Rules rules = from_config("STATE Application:* ON\nSYMBOL grid::* OFF\nSTATE **:grid::smooth 3\n");
    CHECK(patches(rules, program, "main"));
    CHECK(patches(rules, program, "grid::smooth(int)"));
    CHECK_FALSE(patches(rules, program, "grid::at(int)"));
    CHECK_FALSE(rules.traces_mpi_calls());
    CHECK(patches(from_config("ACTIVITY libsolver ON"), solver, "factor"));
    CHECK(patches(from_config("grid::smooth(double, int)"), program, "grid::smooth(double, int)"));
    CHECK(patches(from_config("process\ncheck"), program, "process"));
}

TEST_CASE("a configuration chooses MPI calls") {
    CHECK(from_config("ACTIVITY MPI ON").mpi_call_rules() == "+*\0"s);
    CHECK(from_config("MPI_Send").mpi_call_rules() == "+mpi_send\0"s);
    CHECK(from_config("STATE MPI:*Test* OFF").mpi_call_rules() == "+*\0-*test*\0"s);
    CHECK_FALSE(from_config("ACTIVITY MPI OFF\nsolve").traces_mpi_calls());
    CHECK_FALSE(from_config("STATE ** OFF\nsolve").traces_mpi_calls());
    CHECK_FALSE(from_config("ACTIVITY MPI ON").patches_anything());
}

TEST_CASE("the way a configuration was saved changes nothing") {
    std::string utf16 = "\xff\xfe";
    for (const char letter : "SYMBOL solve ON\r\n"s) utf16 += {letter, '\0'};
    for (const std::string& text : {utf16, "\ufeffSYMBOL solve ON\r\n"s, "# x\rsymbol\tSOLVE\ton"s, "\"solve\""s,
                                    "  State \"*:solve\" On # why\n\n"s, "solve # \u201cwhy\u201d, caf\xe9"s}) {
        CAPTURE(text);
        const Rules rules = from_config(text);
        CHECK(patches(rules, program, "solve"));
        CHECK_FALSE(patches(rules, program, "main"));
        CHECK(rules.notices().empty());
    }
}

TEST_CASE("other directives give one notice, and a wrong line its number") {
    const Rules rules = from_config("LOGFILE-NAME a.stf\nsolve\nmem_blocksize 64KB\nPROCESS 0:N ON\n");
    REQUIRE(rules.notices().size() == 1);
    CHECK_THAT(rules.notices()[0], Catch::Contains("LOGFILE-NAME, MEM_BLOCKSIZE, PROCESS"));
    for (const char* line : {"SYMBOL f", "SYMBOL f MAYBE", "SYMBL f ON", "STATE \"f ON", "STATE", "STATE MPI: ON", "\1",
                             "\x1a", "SYMBOL \u201cf\u201d ON", "SYMBOL\u00a0f ON", "f\u200b"}) {
        CHECK_THROWS_WITH(from_config("# x\r\nsolve\r\n"s + line), Catch::Contains("line 3"));
    }
}

TEST_CASE("only a rule that matched nothing is warned of") {
    Rules rules = from_config("solve\nslove\nSYMBOL nothing OFF\nMPI_Send");
    const std::string name = "solve";
    rules.patches(program, {&name, 1});
    REQUIRE(rules.unused_rule_warnings().size() == 1);
    CHECK_THAT(rules.unused_rule_warnings()[0], Catch::Contains("line 2") && Catch::Contains("inlin"));
}
