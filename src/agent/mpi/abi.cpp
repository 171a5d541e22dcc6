#include "agent/mpi/abi.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "agent/mpi/handle_table.hpp"

namespace mpisample::agent::mpi {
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
    .double_type = 0x4c00080b,
    .no_object_binding = 9700,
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
    .double_type = 0x214,
    .no_object_binding = 1,
};

/// The address of one of Open MPI's predefined objects, or 0. The library's own GOT entry takes precedence over its
/// definition, since the object may have been copied into the program (a copy relocation) or lie in another library.
Handle open_mpi_object(const agent::LoadedLibrary& library, std::string_view name) {
    Handle found = library.find(name);
    library.for_each_reference([&](Word address, const Elf64_Sym& symbol) {
        if (library.has_name(symbol, name)) found = address;
    });
    return found;
}

Abi open_mpi_abi(const agent::LoadedLibrary& library) {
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
        .double_type = open_mpi_object(library, "ompi_mpi_double"),
    };
}

struct FunctionFinder {
    template <typename Pointer>
    bool operator()(Pointer& function, const char* name) const {
        function = reinterpret_cast<Pointer>(library.find(name));
        return function != nullptr;
    }

    const agent::LoadedLibrary& library;
};

void find_variable_functions(const agent::LoadedLibrary& library, VariableFunctions& tool) {
    const FunctionFinder find{library};
    if (!find(tool.init_thread, "PMPI_T_init_thread") || !find(tool.finalize, "PMPI_T_finalize") ||
        !find(tool.get_num, "PMPI_T_pvar_get_num") || !find(tool.get_info, "PMPI_T_pvar_get_info") ||
        !find(tool.session_create, "PMPI_T_pvar_session_create") ||
        !find(tool.session_free, "PMPI_T_pvar_session_free") || !find(tool.handle_alloc, "PMPI_T_pvar_handle_alloc") ||
        !find(tool.start, "PMPI_T_pvar_start") || !find(tool.read, "PMPI_T_pvar_read"))
        tool = {};
}

bool find_queries(const agent::LoadedLibrary& library, Queries& query) {
    const FunctionFinder find{library};
    find(query.get_library_version, "PMPI_Get_library_version");
    find(query.group_from_session_pset, "PMPI_Group_from_session_pset");
    return find(query.initialized, "PMPI_Initialized") && find(query.finalized, "PMPI_Finalized") &&
           find(query.query_thread, "PMPI_Query_thread") && find(query.error_class, "PMPI_Error_class") &&
           find(query.type_size_x, "PMPI_Type_size_x") && find(query.get_elements_x, "PMPI_Get_elements_x") &&
           find(query.test_cancelled, "PMPI_Test_cancelled") && find(query.comm_rank, "PMPI_Comm_rank") &&
           find(query.comm_size, "PMPI_Comm_size") && find(query.comm_test_inter, "PMPI_Comm_test_inter") &&
           find(query.comm_group, "PMPI_Comm_group") && find(query.comm_remote_group, "PMPI_Comm_remote_group") &&
           find(query.group_size, "PMPI_Group_size") &&
           find(query.group_translate_ranks, "PMPI_Group_translate_ranks") &&
           find(query.group_free, "PMPI_Group_free") && find(query.topo_test, "PMPI_Topo_test") &&
           find(query.cartdim_get, "PMPI_Cartdim_get") && find(query.cart_shift, "PMPI_Cart_shift") &&
           find(query.graph_neighbors_count, "PMPI_Graph_neighbors_count") &&
           find(query.graph_neighbors, "PMPI_Graph_neighbors") &&
           find(query.dist_graph_neighbors, "PMPI_Dist_graph_neighbors") &&
           find(query.dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count");
}

/// The files that may hold Open MPI's PML: a plug-in, or from version 5 on one of its main libraries.
constexpr std::array<std::string_view, 3> messaging_layer_names{"/mca_pml_ucx.so", "/libopen_mpi.so", "/libmpi.so"};
constinit std::array<agent::LoadedLibrary, messaging_layer_names.size()> messaging_layers{};

bool path_has(const agent::LoadedLibrary& library, std::string_view part) {
    return std::string_view(library.path()).find(part) != std::string_view::npos;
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

/// Each family is recognised by a symbol or file name that its ABI fixes. The version string would not do: a layer that
/// translates between ABIs returns that of the library behind it.
bool identify_abi(const agent::LoadedLibrary& library, Abi& abi) {
    if (!library.defines("PMPI_Comm_size")) return false;
    if (path_has(library, "/libmpi_abi.so")) {
        abi = standard_abi;
    } else if (library.defines("MPIR_Dup_fn")) {
        abi = mpich_abi;
    } else if (open_mpi_object(library, "ompi_mpi_comm_world") != 0) {
        abi = open_mpi_abi(library);
    } else {
        return false;
    }
    find_variable_functions(library, abi.variables);
    return find_queries(library, abi.query);
}

void note_messaging_layer(const agent::LoadedLibrary& library) {
    for (std::size_t index = 0; index < messaging_layers.size(); ++index) {
        if (messaging_layers[index].is_gone(library)) messaging_layers[index] = {};
        if (path_has(library, messaging_layer_names[index])) messaging_layers[index] = library;
    }
}

void Abi::find_shared_requests() const {
    if (family != Family::open_mpi) return;
    // Open MPI unloads the plug-ins that it has not chosen.
    const auto layer = std::ranges::find_if(messaging_layers, &agent::LoadedLibrary::is_still_loaded);
    if (layer == messaging_layers.end()) return;
    // The last PT_LOAD segment is the one with the writable data.
    for (const Elf64_Phdr& segment : layer->segments()) {
        if (segment.p_type != PT_LOAD) continue;
        shared_requests_start = layer->bias() + segment.p_vaddr;
        shared_requests_size = segment.p_memsz;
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

}  // namespace mpisample::agent::mpi
