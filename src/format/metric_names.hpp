#pragma once

// The names of the metrics that the recorder writes beside the samples: memory, file traffic, CPU affinity and so on.
// docs/format.md describes them.

#include <string_view>

namespace mpisample::format::names {

constexpr std::string_view resident = "resident_bytes", peak_resident = "peak_resident_bytes";
constexpr std::string_view read = "read_bytes", written = "written_bytes";
constexpr std::string_view node_cpus = "node_cpus", counters_scaled = "counters_scaled";
constexpr std::string_view vector_bits = "vector_bits", openmp_regions = "openmp_regions";

/// A prefix, followed by a list of CPUs such as `0-3,8`. Each value is the id of a thread that has this affinity from
/// then on.
constexpr std::string_view thread_on_cpus = "thread_on_cpus:";

/// A prefix, followed by `RANK/SIZE`. Each value is the pid of a process of that worker of torchrun or a similar
/// launcher.
constexpr std::string_view worker = "worker:";

/// An empty file of this name in a run's folder says that some sample file has `worker:` metrics.
constexpr std::string_view workers_marker = "has-workers";

/// A prefix, followed by the name of an MPI_T variable. Each value is the variable's maximum since the previous value,
/// summed over peers.
constexpr std::string_view mpi_variable = "mpi:";

/// A prefix, followed by the name of a network device, such as `mlx5_0`, that the node has and whose link is up.
constexpr std::string_view fast_network = "fast_network:";

/// The name of the innermost frame of a sample in a system call on a file. The frame's path is that file's, or empty.
constexpr std::string_view file_label = "[file I/O]";

}  // namespace mpisample::format::names
