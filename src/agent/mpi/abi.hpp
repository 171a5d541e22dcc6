#pragma once

// The binary interfaces of the MPI families: handles, constants and the layout of MPI_Status. The agent includes no
// mpi.h, so that one build works with any MPI.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "agent/loader/loaded_library.hpp"

namespace mpisample::agent::mpi {

using Word = std::uintptr_t;

/// An MPI handle: an int in the MPICH family, and a pointer elsewhere. Either is passed in one register.
using Handle = Word;

enum class Family : std::uint8_t { open_mpi, mpich, standard };

/// Room for an MPI_Status of any family.
struct alignas(8) StatusSpace {
    std::byte bytes[32];
};

struct Status {
    int source = 0;
    int tag = 0;
    int error = 0;
    bool cancelled = false;
    std::uint64_t bytes = 0;
};

/// The MPI library's own PMPI_ query functions, so calling them bypasses any PMPI tool. Pass them only handles that the
/// library has just accepted: it usually aborts on an invalid one.
struct Queries {
    int (*initialized)(int*);
    int (*finalized)(int*);
    int (*get_library_version)(char*, int*);  ///< Null before MPI 3.
    int (*query_thread)(int*);
    int (*error_class)(int, int*);
    int (*type_size_x)(Handle, std::int64_t*);
    int (*get_elements_x)(const void*, Handle, std::int64_t*);
    int (*test_cancelled)(const void*, int*);
    int (*comm_rank)(Handle, int*);
    int (*comm_size)(Handle, int*);
    int (*comm_test_inter)(Handle, int*);
    int (*comm_group)(Handle, Handle*);
    int (*comm_remote_group)(Handle, Handle*);
    int (*group_size)(Handle, int*);
    int (*group_translate_ranks)(Handle, int, const int*, Handle, int*);
    int (*group_free)(Handle*);
    int (*topo_test)(Handle, int*);
    int (*cartdim_get)(Handle, int*);
    int (*cart_shift)(Handle, int, int, int*, int*);
    int (*graph_neighbors_count)(Handle, int, int*);
    int (*graph_neighbors)(Handle, int, int, int*);
    int (*dist_graph_neighbors_count)(Handle, int*, int*, int*);
    int (*dist_graph_neighbors)(Handle, int, int*, int*, int, int*, int*);
    int (*group_from_session_pset)(Handle, const char*, Handle*);  ///< Null before MPI 4.
};

/// The MPI_T functions for performance variables. All are null if the library lacks any of them.
struct VariableFunctions {
    int (*init_thread)(int, int*);
    int (*finalize)();
    int (*get_num)(int*);
    int (*get_info)(int, char*, int*, int*, int*, Handle*, void**, char*, int*, int*, int*, int*, int*);
    int (*session_create)(void**);
    int (*session_free)(void**);
    int (*handle_alloc)(void*, int, void*, void**, int*);
    int (*start)(void*, void*);
    int (*read)(void*, void*, void*);
};

/// The data segment of Open MPI's point-to-point layer (PML). A request handle that points there is a static object
/// that many operations share. Over UCX, for example, all sends that complete immediately return the same one.
inline constinit std::atomic<Word> shared_requests_start = 0, shared_requests_size = 0;

struct Abi {
    Family family = Family::standard;
    std::size_t handle_size = sizeof(void*);
    std::size_t status_size = 0;
    Handle comm_world = 0, comm_self = 0, comm_null = 0, datatype_null = 0, byte = 0;
    Handle finished_request = 0;  ///< Open MPI's shared request for operations that complete within the posting call.
    Word in_place = 0, status_ignore = 0;
    int any_source = 0, any_tag = 0, proc_null = 0, root = 0;
    int error_truncate = 0, error_in_status = 0, error_pending = 0;
    int cartesian = 0, graph = 0, distributed_graph = 0;
    Handle double_type = 0;
    int no_object_binding = 0;  ///< MPI_T_BIND_NO_OBJECT. MPI_T_BIND_MPI_COMM is this value + 1.
    Queries query = {};
    VariableFunctions variables = {};

    Handle handle(Word argument) const { return handle_size == 4 ? static_cast<std::uint32_t>(argument) : argument; }

    Handle handle_at(const void* array, std::size_t index = 0) const {
        return handle_size == 4 ? static_cast<const std::uint32_t*>(array)[index]
                                : static_cast<const Handle*>(array)[index];
    }

    /// Whether a new request is one that the library shares among operations that have already completed. Such a handle
    /// does not identify an operation, so it cannot be tracked.
    bool is_finished(Handle request) const {
        constexpr Handle mpich_builtin_kind = 1;
        if (family == Family::mpich) return request >> 30 == mpich_builtin_kind;
        return request == finished_request || request - shared_requests_start.load(std::memory_order_relaxed) <
                                                  shared_requests_size.load(std::memory_order_relaxed);
    }

    /// Sets shared_requests_start and shared_requests_size. Call it after MPI_Init, when Open MPI has chosen its PML.
    void find_shared_requests() const;

    Status status_at(const void* array, std::size_t index = 0) const;

    /// The size of `count` elements of a datatype.
    std::uint64_t bytes(std::int64_t count, Handle type) const;
};

/// Whether a thread level is known to be below MPI_THREAD_MULTIPLE, which is 3, 7 in the libmpi_abi of MPICH 4.3, and
/// 4096 in that of MPI 5.
constexpr bool lets_one_thread_in(int level) {
    return (level >= 0 && level <= 2) || level == 1024 || level == 2048;
}

/// Fills in `abi`. Returns false unless the library has the C functions of a known family. Call it before they are
/// redirected, so that `abi` points to the real ones.
bool identify_abi(const agent::LoadedLibrary& library, Abi& abi);

/// Call it for each library that is loaded. It remembers those that may hold Open MPI's PML.
void note_messaging_layer(const agent::LoadedLibrary& library);

/// Clears the cache of Abi::bytes(). Call it before a datatype is freed, since its handle may be reused for another.
void forget_type_sizes();

}  // namespace mpisample::agent::mpi
