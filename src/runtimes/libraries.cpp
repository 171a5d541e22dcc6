#include "runtimes/libraries.hpp"

#include <algorithm>

#include "runtimes/patterns.hpp"

namespace mpisample::runtimes {
namespace {

/// The role of a library when functions are chosen for patching.
enum class Role : std::uint8_t { none, in_mpi, loader, libc };

struct KnownLibraries {
    LibraryKind kind;
    Role role;
    std::string_view patterns;
};

using Kind = LibraryKind;

// clang-format off
/// The first match gives the kind.
constexpr KnownLibraries known_libraries[] = {
    {Kind::mpi,      Role::in_mpi, "libmpi.so* libmpich.so* libmpich[cf]*.so* libmpich_*.so* libfmpich.so*"},
    {Kind::mpi,      Role::in_mpi, "libmpifort*.so* libmpicxx*.so* libmpi++.so* libmpi_cxx.so* libmpi_mpifh*"},
    {Kind::mpi,      Role::in_mpi, "libmpi_usempi* libmpi_abi.so* libmpi_ilp64.so* libmpi_mt.so* libmpi_dbg*.so*"},
    {Kind::mpi,      Role::in_mpi, "libmpi_ibm*.so* libmpi_gtl_*.so* libmpi_cray*.so* libmpi_gnu*.so*"},
    {Kind::mpi,      Role::in_mpi, "libmpi_intel*.so* libmpi_nvidia.so* libmpi_amd.so* libmpi_aocc.so*"},
    {Kind::mpi,      Role::in_mpi, "libopen_mpi.so* libopen-pal*.so* libopen-rte*.so* libmca_common_*.so* mca_*_*.so"},
    {Kind::support,  Role::in_mpi, "libuc[cpst].so* libuc[ct]_*.so* libfabric.so* lib*-fi.so libpsm2.so*"},
    {Kind::support,  Role::in_mpi, "libpsm_infinipath.so* libpmi.so* libpmi[2x].so* libhcoll.so* hmca_*.so"},
    {Kind::support,  Role::none,   "libucs_*.so* libinfinipath.so*"},
    // UCX's libucm runs inside the program's own mmap and malloc, and rewrites their code.
    {Kind::system,   Role::none,   "libucm.so*"},
    // These names are probably MPI's, but may be a user's. That is enough to patch them, but not to count their time as
    // MPI.
    {Kind::own,      Role::in_mpi, "libmpi_* libmpich* libmca_* mca_* libpmi* pmix_mca_* libucc* libhcoll* *-fi.so"},
    {Kind::system,   Role::loader, "ld-linux* ld-2.*"},
    {Kind::system,   Role::libc,   "libc.so* libc-2.* libpthread.so* libpthread-2.* libdl.so* libdl-2.*"},
    {Kind::system,   Role::libc,   "librt.so* librt-2.*"},
    {Kind::system,   Role::none,   "ld-*.so* *vdso*"},
    {Kind::language, Role::none,   "libm.so* libm-[0-9]*.so libmvec*.so* libstdc++.so* libc++*.so* libgcc_s.so*"},
    {Kind::language, Role::none,   "libgfortran*.so* libifcore*.so* libimf.so libsvml.so libintlc.so* libffi*.so*"},
    {Kind::gpu,      Role::none,   "libgomp-plugin-*.so*"},
    {Kind::openmp,   Role::none,   "libgomp*.so* libomp.so* libomp-*.so* libiomp5*.so*"},
    {Kind::gpu,      Role::none,   "libcuda.so* libcudart*.so* libnvidia-*.so* libnvcuda* libcublas*.so* libcudnn*.so*"},
    {Kind::gpu,      Role::none,   "libcufft*.so* libcusparse*.so* libcusolver*.so* libcurand*.so* libnccl*.so*"},
    {Kind::gpu,      Role::none,   "libamdhip64*.so* libhsa-runtime64*.so* libhsakmt*.so* libamd_comgr*.so* libdrm_amdgpu*"},
    {Kind::gpu,      Role::none,   "librocblas*.so* librocfft*.so* librocsparse*.so* librocsolver*.so* librccl*.so*"},
    {Kind::gpu,      Role::none,   "libze_*.so* libigc.so* libigdgmm*.so* libsycl.so* libur_*.so* libpi_level_zero.so*"},
    {Kind::gpu,      Role::none,   "libomptarget*.so* libacchost.so* libaccdev*.so* libcudafor*.so* libcudadevice.so*"},
};
// clang-format on

bool has_role(std::string_view file_name, Role role) {
    return std::ranges::any_of(known_libraries, [&](const KnownLibraries& known) {
        return known.role == role && matches_any(known.patterns, file_name);
    });
}

}  // namespace

LibraryKind library_kind(std::string_view file_name) {
    for (const KnownLibraries& known : known_libraries) {
        if (matches_any(known.patterns, file_name)) return known.kind;
    }
    return LibraryKind::own;
}

bool is_part_of_mpi(std::string_view file_name) {
    return has_role(file_name, Role::in_mpi);
}

bool is_mpi_interface(std::string_view file_name) {
    return file_name.starts_with("libmpi") && library_kind(file_name) == LibraryKind::mpi;
}

bool is_of_distribution(std::string_view path) {
    return matches_any("/usr/lib* /usr/bin/* /usr/sbin/* /lib/* /lib64/* /bin/*", path);
}

bool is_loader(std::string_view file_name) {
    return has_role(file_name, Role::loader);
}

bool is_c_library(std::string_view file_name) {
    return has_role(file_name, Role::libc);
}

}  // namespace mpisample::runtimes
