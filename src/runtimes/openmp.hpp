#pragma once

// What is known about OpenMP runtimes.

#include <cstdint>
#include <string_view>

namespace mpisample::runtimes::openmp {

/// Whether a shared library is an OpenMP runtime, judged by what it exports: `defines(name)`. Its file name does not
/// tell, since each vendor has its own and Python's wheels rename their copies. A tool that wraps a runtime lacks
/// omp_get_thread_num, and a stub library for serial programs lacks the other two.
template <typename Defines>
bool is_runtime(Defines defines) {
    return defines("omp_get_thread_num") && (defines("GOMP_parallel") || defines("__kmpc_fork_call"));
}

/// A function of a runtime that the agent intercepts. Most other vendors' runtimes also have GCC's GOMP_ names, or
/// LLVM's __kmpc_ ones.
struct EntryPoint {
    enum class Kind : std::uint8_t {
        gomp_region,
        gomp_reducing_region,
        kmp_region,
        wait,  ///< It waits for other threads, and may run tasks meanwhile.
    };

    std::string_view name;
    Kind kind;
    std::uint8_t arguments;
};

inline constexpr EntryPoint entry_points[] = {
    {"GOMP_parallel", EntryPoint::Kind::gomp_region, 4},
    {"GOMP_parallel_loop_dynamic", EntryPoint::Kind::gomp_region, 8},
    {"GOMP_parallel_loop_guided", EntryPoint::Kind::gomp_region, 8},
    {"GOMP_parallel_loop_maybe_nonmonotonic_runtime", EntryPoint::Kind::gomp_region, 7},
    {"GOMP_parallel_loop_nonmonotonic_dynamic", EntryPoint::Kind::gomp_region, 8},
    {"GOMP_parallel_loop_nonmonotonic_guided", EntryPoint::Kind::gomp_region, 8},
    {"GOMP_parallel_loop_nonmonotonic_runtime", EntryPoint::Kind::gomp_region, 7},
    {"GOMP_parallel_loop_runtime", EntryPoint::Kind::gomp_region, 7},
    {"GOMP_parallel_loop_static", EntryPoint::Kind::gomp_region, 8},
    {"GOMP_parallel_sections", EntryPoint::Kind::gomp_region, 5},
    {"GOMP_parallel_reductions", EntryPoint::Kind::gomp_reducing_region, 4},
    {"__kmpc_fork_call", EntryPoint::Kind::kmp_region, 3},
    {"GOMP_atomic_start", EntryPoint::Kind::wait, 0},
    {"GOMP_barrier", EntryPoint::Kind::wait, 0},
    {"GOMP_barrier_cancel", EntryPoint::Kind::wait, 0},
    {"GOMP_critical_name_start", EntryPoint::Kind::wait, 1},
    {"GOMP_critical_start", EntryPoint::Kind::wait, 0},
    {"GOMP_loop_end", EntryPoint::Kind::wait, 0},
    {"GOMP_loop_end_cancel", EntryPoint::Kind::wait, 0},
    {"GOMP_loop_ordered_dynamic_next", EntryPoint::Kind::wait, 2},
    {"GOMP_loop_ordered_guided_next", EntryPoint::Kind::wait, 2},
    {"GOMP_loop_ordered_runtime_next", EntryPoint::Kind::wait, 2},
    {"GOMP_loop_ordered_static_next", EntryPoint::Kind::wait, 2},
    {"GOMP_loop_ull_ordered_dynamic_next", EntryPoint::Kind::wait, 2},
    {"GOMP_loop_ull_ordered_guided_next", EntryPoint::Kind::wait, 2},
    {"GOMP_loop_ull_ordered_runtime_next", EntryPoint::Kind::wait, 2},
    {"GOMP_loop_ull_ordered_static_next", EntryPoint::Kind::wait, 2},
    {"GOMP_ordered_start", EntryPoint::Kind::wait, 0},
    {"GOMP_sections_end", EntryPoint::Kind::wait, 0},
    {"GOMP_sections_end_cancel", EntryPoint::Kind::wait, 0},
    {"GOMP_single_copy_end", EntryPoint::Kind::wait, 1},
    {"GOMP_single_copy_start", EntryPoint::Kind::wait, 0},
    {"GOMP_taskgroup_end", EntryPoint::Kind::wait, 0},
    {"GOMP_taskloop", EntryPoint::Kind::wait, 11},
    {"GOMP_taskloop_ull", EntryPoint::Kind::wait, 11},
    {"GOMP_taskwait", EntryPoint::Kind::wait, 0},
    {"GOMP_taskwait_depend", EntryPoint::Kind::wait, 1},
    {"GOMP_workshare_task_reduction_unregister", EntryPoint::Kind::wait, 1},
    {"__kmpc_barrier", EntryPoint::Kind::wait, 2},
    {"__kmpc_cancel_barrier", EntryPoint::Kind::wait, 2},
    {"__kmpc_copyprivate", EntryPoint::Kind::wait, 6},
    {"__kmpc_critical", EntryPoint::Kind::wait, 3},
    {"__kmpc_critical_with_hint", EntryPoint::Kind::wait, 4},
    {"__kmpc_doacross_wait", EntryPoint::Kind::wait, 3},
    {"__kmpc_end_reduce", EntryPoint::Kind::wait, 3},
    {"__kmpc_end_taskgroup", EntryPoint::Kind::wait, 2},
    {"__kmpc_omp_taskwait", EntryPoint::Kind::wait, 2},
    {"__kmpc_omp_taskwait_deps_51", EntryPoint::Kind::wait, 7},
    {"__kmpc_omp_wait_deps", EntryPoint::Kind::wait, 6},
    {"__kmpc_ordered", EntryPoint::Kind::wait, 2},
    {"__kmpc_reduce", EntryPoint::Kind::wait, 7},
    {"__kmpc_reduce_nowait", EntryPoint::Kind::wait, 7},
    {"omp_set_lock", EntryPoint::Kind::wait, 1},
    {"omp_set_lock_", EntryPoint::Kind::wait, 1},
    {"omp_set_nest_lock", EntryPoint::Kind::wait, 1},
    {"omp_set_nest_lock_", EntryPoint::Kind::wait, 1},
};

/// Functions of the C library that count as work even directly under a runtime's frame, where a task's tail call can
/// leave them.
constexpr std::string_view work_in_libc =
    "*memcpy* *memmove* *memset* *usleep sleep read write __read __write fread fwrite";

/// The functions that compilers outline from regions and tasks.
constexpr std::string_view outlined_functions = "*._omp_fn.* *.omp_outlined* .omp_task_entry.*";

/// In GCC's names for outlined functions, this follows the name of the function that holds the region.
constexpr std::string_view gcc_region_infix = "._omp_fn.";

/// Labels that end a stack.
constexpr std::string_view wait_label = "[OpenMP wait]";
constexpr std::string_view idle_label = "[OpenMP idle]";

/// Markers that occur only in sample files, and are never shown. channel/openmp.hpp says where they go.
constexpr std::string_view region_label = "[OpenMP region]";
constexpr std::string_view body_label = "[OpenMP body]";

}  // namespace mpisample::runtimes::openmp
