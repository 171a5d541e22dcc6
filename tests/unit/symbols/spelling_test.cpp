#include "symbols/spelling.hpp"

#include <algorithm>
#include <catch2/catch.hpp>

using mpisample::symbols::display_name;
using mpisample::symbols::is_better_alias;

TEST_CASE("symbols are spelled as in the source") {
    const auto [symbol, expected] = GENERATE(table<std::string, std::string>({
        {"a", "a"},
        {"_Zebra", "_Zebra"},
        {"_ZN4grid6smoothEdi", "grid::smooth(double, int)"},
        {"_ZN4grid6smoothEdi.isra.0.cold", "grid::smooth(double, int)"},
        {"_ZN12_GLOBAL__N_14stepEv", "(anonymous namespace)::step()"},
        {"_ZZ4mainENKUliE0_clEi", "main::{lambda(int)#2}::operator()(int) const"},
        {"_Z3runIL4Mode1EEvv", "void run<(Mode)1>()"},
        {"_Z5solvei._omp_fn.1", "solve(int)._omp_fn.1"},
        {"solve._omp_fn.0.cold", "solve._omp_fn.0"},
        {".omp_outlined..2", ".omp_outlined..2"},
        {"solve.cold.12", "solve"},
        {"solve.avx2", "solve.avx2"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"__ocean_MOD_advect", "ocean::advect"},
        {"__ocean_MOD_advect._omp_fn.0", "ocean::advect._omp_fn.0"},
        {"__ocean.deep_MOD_mix.constprop.0", "ocean::deep::mix"},
        {"inner.0", "inner"},
        {"ocean_mp_advect_", "ocean::advect"},
        {"oceanadvect_IP_flux_", "oceanadvect::flux"},
        {"_QMoceanPadvect", "ocean::advect"},
        {"_QMoceanFadvectPflux", "ocean::advect::flux"},
        {"rxm_mp_init", "rxm_mp_init"},
        {"dgemm_", "dgemm_"},
        {"", ""},
    }));
    CHECK(display_name(symbol) == expected);
}

TEST_CASE("the alias that programmers know wins") {
    const auto names = GENERATE(values<std::vector<std::string>>({
        {"MPI_Send", "PMPI_Send"},
        {"mpi_send_", "MPI_SEND", "mpi_send", "mpi_send__", "pmpi_send_", "ompi_send_f", "MPI_Send_f08"},
        {"free", "cfree@GLIBC_2.2.5", "__libc_free", "__GI___libc_free"},
        {"solve", "solve.localalias"},
    }));
    CHECK(*std::min_element(names.rbegin(), names.rend(), is_better_alias) == names[0]);
}

TEST_CASE("parameters are left out, and other brackets stay") {
    using mpisample::symbols::without_parameters;
    CHECK(without_parameters("grid::smooth(double (*)(int), int) const") == "grid::smooth(...) const");
    CHECK(without_parameters("(anonymous namespace)::f::operator()(double)") ==
          "(anonymous namespace)::f::operator()(...)");
    CHECK(without_parameters("poll? (libmpi.so.40+0x1230)") == "poll? (libmpi.so.40+0x1230)");
    CHECK(without_parameters("cut(double, in") == "cut(double, in");
}

TEST_CASE("template arguments are left out, and other angles stay") {
    using mpisample::symbols::without_template_arguments;
    CHECK(without_template_arguments("void f<a<b>, g()::<lambda(int)> >(v<int>&)") == "void f<...>(v<...>&)");
    CHECK(without_template_arguments("grid<3>::operator<<(int)") == "grid<...>::operator<<(int)");
    for (const char* name : {"p::operator->()", "f()::<lambda(int)>::operator()", "a < b", "a > b",
                             "py::f.<locals>.g:a.py", "py::<module>:<frozen importlib._bootstrap>"}) {
        CHECK(without_template_arguments(name) == name);
    }
}

TEST_CASE("the C++ library is known by a function's scope, and not by its types") {
    using mpisample::symbols::is_in_standard_library;
    for (const char* name : {"void std::sort<app::cell*>(app::cell*, app::cell*)", "std::vector<int, a>::operator[]",
                             "app::cell& std::get<0ul, app::cell>(int)", "bool std::operator< <int>(a, a)"}) {
        CHECK(is_in_standard_library(name));
    }
    for (const char* name : {"std::vector<int> app::load<int>(std::string)", "app::f(std::string)", "std_dev",
                             "std::ostream& operator<< <int>(std::ostream&, a<int>)"}) {
        CHECK_FALSE(is_in_standard_library(name));
    }
}
