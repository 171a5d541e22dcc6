#include "agent/mpi/abi.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>

#include "agent/mpi/handle_table.hpp"
#include "agent/mpi/linkage.hpp"

namespace mpisample::agent_mpi {
namespace {

struct OpenMpiStatus {
    int source, tag, error, cancelled;
    std::size_t bytes;
};

struct MpichStatus {
    std::uint32_t bytes_low, bytes_high_and_cancelled;
    int source, tag, error;
};

struct StandardStatus {
    int source, tag, error, internal[5];
};

constexpr Abi mpich_abi = {
    .family = Family::mpich,
    .handle_size = sizeof(int),
    .status_size = sizeof(MpichStatus),
    .comm_world = 0x44000000,
    .comm_self = 0x44000001,
    .comm_null = 0x04000000,
    .datatype_null = 0x0c000000,
    .in_place = ~Word{0},
    .status_ignore = 1,
    .any_source = -2,
    .any_tag = -1,
    .proc_null = -1,
    .root = -3,
    .error_truncate = 14,
    .error_in_status = 17,
    .error_pending = 18,
    .cartesian = 2,
    .graph = 1,
    .distributed_graph = 3,
};

/// MPI 5.0, chapter 20.
constexpr Abi standard_abi = {
    .family = Family::standard,
    .status_size = sizeof(StandardStatus),
    .comm_world = 0x101,
    .comm_self = 0x102,
    .comm_null = 0x100,
    .datatype_null = 0x200,
    .byte = 0x247,
    .in_place = 1,
    .any_source = -1,
    .any_tag = -2,
    .proc_null = -3,
    .root = -4,
    .error_truncate = 15,
    .error_in_status = 19,
    .error_pending = 18,
    .cartesian = 211,
    .graph = 212,
    .distributed_graph = 213,
};

/// The program's own copy of an object, if it has one, is the one that counts.
Handle open_mpi_object(void* library, const char* name) {
    void* const global = dlsym(RTLD_DEFAULT, name);
    return reinterpret_cast<Handle>(global != nullptr ? global : dlsym(library, name));
}

Abi open_mpi_abi(void* library) {
    return {
        .family = Family::open_mpi,
        .status_size = sizeof(OpenMpiStatus),
        .comm_world = open_mpi_object(library, "ompi_mpi_comm_world"),
        .comm_self = open_mpi_object(library, "ompi_mpi_comm_self"),
        .comm_null = open_mpi_object(library, "ompi_mpi_comm_null"),
        .datatype_null = open_mpi_object(library, "ompi_mpi_datatype_null"),
        .finished_request = open_mpi_object(library, "ompi_request_empty"),
        .in_place = 1,
        .any_source = -1,
        .any_tag = -1,
        .proc_null = -2,
        .root = -4,
        .error_truncate = 15,
        .error_in_status = 18,
        .error_pending = 19,
        .cartesian = 1,
        .graph = 2,
        .distributed_graph = 3,
    };
}

bool find_queries(void* library, Queries& query) {
    const auto find = [library]<typename Pointer>(Pointer& function, const char* name) {
        function = reinterpret_cast<Pointer>(dlsym(library, name));
        return function != nullptr;
    };
    find(query.group_from_session_pset, "PMPI_Group_from_session_pset");
    return find(query.initialized, "PMPI_Initialized") && find(query.query_thread, "PMPI_Query_thread") &&
           find(query.error_class, "PMPI_Error_class") && find(query.type_size_x, "PMPI_Type_size_x") &&
           find(query.get_elements_x, "PMPI_Get_elements_x") && find(query.test_cancelled, "PMPI_Test_cancelled") &&
           find(query.comm_rank, "PMPI_Comm_rank") && find(query.comm_size, "PMPI_Comm_size") &&
           find(query.comm_test_inter, "PMPI_Comm_test_inter") && find(query.comm_group, "PMPI_Comm_group") &&
           find(query.comm_remote_group, "PMPI_Comm_remote_group") && find(query.group_size, "PMPI_Group_size") &&
           find(query.group_translate_ranks, "PMPI_Group_translate_ranks") &&
           find(query.group_free, "PMPI_Group_free") && find(query.topo_test, "PMPI_Topo_test") &&
           find(query.cartdim_get, "PMPI_Cartdim_get") && find(query.cart_shift, "PMPI_Cart_shift") &&
           find(query.graph_neighbors_count, "PMPI_Graph_neighbors_count") &&
           find(query.dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count");
}

/// Each family is known by a name that its ABI fixes. A version string would not do: a translation layer passes on
/// that of the library behind it.
bool identify_abi(void* target, Abi& abi) {
    Dl_info file;
    void* const probe = find_definition("PMPI_Comm_size", reinterpret_cast<Word>(target));
    if (probe == nullptr || dladdr(probe, &file) == 0) return false;
    void* const library = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return false;
    if (std::strstr(file.dli_fname, "/libmpi_abi.so") != nullptr) {
        abi = standard_abi;
    } else if (dlsym(library, "ompi_mpi_comm_world") != nullptr) {
        abi = open_mpi_abi(library);
    } else if (dlsym(library, "MPIR_Dup_fn") != nullptr) {
        abi = mpich_abi;
    } else {
        return false;
    }
    return find_queries(library, abi.query);
}

constexpr Abi unknown_abi;
constinit std::atomic<const Abi*> identified_abi = nullptr;

/// Takes no lock, since the caller may hold the dynamic linker's. Threads that race find the same answer.
[[gnu::noinline]] const Abi* identify_abi_once(void* target) {
    Abi abi;
    void* const memory = identify_abi(target, abi) ? std::malloc(sizeof abi) : nullptr;
    dlerror();
    identified_abi = memory != nullptr ? new (memory) Abi(abi) : &unknown_abi;
    return identified_abi;
}

/// Takes the last segment, which holds the variables, of the module whose path contains `name`.
int take_static_data(dl_phdr_info* module, std::size_t /*size*/, void* name) {
    if (std::strstr(module->dlpi_name, static_cast<const char*>(name)) == nullptr) return 0;
    for (int i = module->dlpi_phnum; i-- > 0;) {
        if (module->dlpi_phdr[i].p_type != PT_LOAD) continue;
        shared_requests_start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
        shared_requests_size = module->dlpi_phdr[i].p_memsz;
        break;
    }
    return 1;
}

struct TypeSize {
    Handle type;
    std::int64_t size;
    std::uint64_t epoch;
};
constexpr unsigned type_cache_bits = 4;
constinit thread_local TypeSize type_sizes[1U << type_cache_bits] = {};
constinit std::atomic<std::uint64_t> type_epoch = 1;

}  // namespace

const Abi* find_abi(void* target) {
    const Abi* abi = identified_abi.load(std::memory_order_acquire);
    if (abi == nullptr) abi = identify_abi_once(target);
    return abi != &unknown_abi ? abi : nullptr;
}

void Abi::find_shared_requests() const {
    if (family != Family::open_mpi) return;
    // Open MPI unloads the plug-ins that it has not chosen. From version 5 on they may be part of a library.
    for (const char* name : {"/mca_pml_ucx.so", "/libopen_mpi.so", "/libmpi.so"}) {
        if (dl_iterate_phdr(take_static_data, const_cast<char*>(name)) != 0) return;
    }
}

Status Abi::status_at(const void* array, std::size_t index) const {
    if (family == Family::open_mpi) {
        const OpenMpiStatus& status = static_cast<const OpenMpiStatus*>(array)[index];
        return {status.source, status.tag, status.error, status.cancelled != 0, status.bytes};
    }
    if (family == Family::mpich) {
        const MpichStatus& status = static_cast<const MpichStatus*>(array)[index];
        return {status.source, status.tag, status.error, (status.bytes_high_and_cancelled & 1) != 0,
                std::uint64_t{status.bytes_high_and_cancelled >> 1} << 32 | status.bytes_low};
    }
    const StandardStatus& status = static_cast<const StandardStatus*>(array)[index];
    int cancelled = 0;
    std::int64_t size = 0;
    query.test_cancelled(&status, &cancelled);
    query.get_elements_x(&status, byte, &size);
    return {status.source, status.tag, status.error, cancelled != 0, size > 0 ? static_cast<std::uint64_t>(size) : 0};
}

std::uint64_t Abi::bytes(std::int64_t count, Handle type) const {
    if (count <= 0 || type == datatype_null) return 0;
    TypeSize& known = type_sizes[hash_bits(type, type_cache_bits)];
    const std::uint64_t epoch = type_epoch.load(std::memory_order_relaxed);
    if (known.type != type || known.epoch != epoch) {
        known = {type, 0, epoch};
        query.type_size_x(type, &known.size);
    }
    return known.size > 0 ? static_cast<std::uint64_t>(count) * static_cast<std::uint64_t>(known.size) : 0;
}

void forget_type_sizes() {
    ++type_epoch;
}

}  // namespace mpisample::agent_mpi
