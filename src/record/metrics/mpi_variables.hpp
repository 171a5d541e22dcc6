#pragma once

// The performance variables of MPI_T, which `--count mpi:NAME` asks for.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "channel/variable.hpp"
#include "record/storage/sample_log.hpp"

namespace mpisample::record {

/// Asks the agent for some variables, and writes their values as metrics.
class VariableWatch {
public:
    VariableWatch(std::span<channel::shared::Variable> shared, std::span<const std::string> names, SampleLog& log);

    /// Call it once in each round. It writes less often as the run grows longer.
    void poll(std::int64_t now_ns, bool is_last);

private:
    struct Followed {
        std::string name;
        std::optional<format::MetricId> id{};
        std::optional<std::uint64_t> written{};
        bool has_warned = false;
    };

    void warn(Followed& variable, channel::shared::Variable::State state);

    std::span<channel::shared::Variable> shared_;
    SampleLog& log_;
    std::vector<Followed> followed_;
    std::int64_t next_poll_ns_ = 0;
};

/// For --list-events: prints the variables of each MPI that is found beside `mpirun` or on the library search path.
/// Each MPI is loaded in a child process.
void print_mpi_variables();

}  // namespace mpisample::record
