#pragma once

// The names by which the recorder writes what a rank costs beside time. docs/format.md describes them.

#include <string_view>

namespace mpisample::format::names {

constexpr std::string_view resident = "resident_bytes", peak_resident = "peak_resident_bytes";
constexpr std::string_view read = "read_bytes", written = "written_bytes";
constexpr std::string_view node_cpus = "node_cpus", counters_scaled = "counters_scaled";
constexpr std::string_view vector_bits = "vector_bits", openmp_regions = "openmp_regions";

/// A list of CPUs follows, as in `0-3,8`. Each value is a thread that may run on those from then on.
constexpr std::string_view thread_on_cpus = "thread_on_cpus:";

/// `RANK/SIZE` follows. Each value is a process that belongs to that worker of torchrun or its like.
constexpr std::string_view worker = "worker:";

/// An empty file in a run's folder says that some sample file has such values.
constexpr std::string_view workers_marker = "has-workers";

/// The name of a variable of MPI_T follows. Each value is its largest since the one before, summed over peers.
constexpr std::string_view mpi_variable = "mpi:";

/// The name of a device follows, such as `mlx5_0`. The node has it, and its link is up.
constexpr std::string_view fast_network = "fast_network:";

/// The label that ends the stack of a call on a file. Its path is that file's, or empty.
constexpr std::string_view file_label = "[file I/O]";

}  // namespace mpisample::format::names
