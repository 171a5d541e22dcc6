#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mpisample::runtimes {

/// What a process can see of the way it was started.
struct Environment {
    std::map<std::string, std::string, std::less<>> variables;
    std::vector<std::vector<std::string>> ancestors;  ///< Their command lines, the parent's first.

    /// From `NAME=VALUE`.
    void add(std::string_view entry);

    /// Empty if unset.
    std::string get(std::string_view name) const;
};

Environment current_environment();

/// The rank and job size of a process that torchrun, DeepSpeed or a similar launcher has started, one for each GPU.
struct Worker {
    std::uint32_t rank = 0, size = 0;
    bool operator==(const Worker&) const = default;
};
std::optional<Worker> worker_of(const Environment& environment);

/// The node as Slurm names it, or else the host name.
std::string host_name(const Environment& environment);

struct Identity {
    std::string launcher;  ///< Empty if there is none.
    std::uint32_t rank = 0;
    std::uint32_t size = 0;        ///< 0 if unknown.
    std::uint32_t local_size = 0;  ///< Ranks on this node; 0 if unknown.
    std::string job_id;            ///< The batch system's, or empty.
    std::string launch_token;      ///< The same on all ranks of one launch; empty if the launcher offers none.
};

/// `rank_variable`, unless empty, names the environment variable in which an unknown launcher gives the rank. Throws
/// base::UsageError if it holds no rank.
Identity identify(const Environment& environment = current_environment(), const std::string& rank_variable = {});

}  // namespace mpisample::runtimes
