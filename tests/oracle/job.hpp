#pragma once

// A made-up MPI job: what each rank does in each step. The same seed gives the same job on every machine.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "format/mpi_events.hpp"

namespace mpisample::oracle {

/// Every rank runs the first two. The next are planted as causes, and the last stands for time inside MPI.
enum Function : std::uint8_t { common, helper, first_cause, second_cause, third_cause, network, function_count };
constexpr std::array<std::string_view, network> function_names{"common", "helper", "first_cause", "second_cause",
                                                               "third_cause"};

struct Action {
    enum class Kind : std::uint8_t { work, send, receive, post_send, post_receive, wait_all, collective };
    static constexpr std::int32_t last_sender = -4;

    Kind kind = Kind::work;
    Function function = common;
    double work_ns = 0;
    std::int32_t peer = format::mpi::no_peer;  ///< Or the root.
    std::int32_t tag = 0;
    format::mpi::Collective collective = format::mpi::Collective::none;
    std::uint32_t first_member = 0, members = 0;
    std::uint32_t site = 0;
};

struct Cause {
    Function function = first_cause;
    std::uint32_t stage = 0;
    std::uint32_t first_rank = 0, ranks = 1;
    bool rotates = false;  ///< Another rank is late in each step.
    std::uint32_t first_step = 0, end_step = 0, every = 1;
    std::uint32_t burst = 1;  ///< It comes in so many steps in a row, and `every` counts such bursts.
    double work_ns = 0;
};

/// A change whose true gain the simulator can give, by running the job again.
struct Fix {
    enum class Kind : std::uint8_t { none, faster, balance, ideal_network };

    Kind kind = Kind::none;
    Function function = first_cause;
    double factor = 1;
};

struct Job {
    enum class Pattern : std::uint8_t { allreduce, chain, grid, pipeline, token_ring, rooted, groups, master };

    std::uint64_t seed = 0;
    Pattern pattern = Pattern::allreduce;
    std::uint32_t ranks = 2, ranks_per_host = 2, steps = 1, stages = 1;
    double step_ns = 0;
    double noise = 0;  ///< The most by which a piece of work differs from its mean, as a share of it.
    double latency_ns = 0;
    double skew_ns = 0;  ///< The most by which a host's clock is off.
    std::vector<Cause> causes;
    Fix fix;
    bool has_deadlock = false;  ///< In the last step, rank 0 waits for a message that rank 1 never sends.

    bool is_healthy() const { return causes.empty() && pattern != Pattern::token_ring; }

    /// Whether one cause can hide in the slack that another leaves. Its share then depends on how a share is defined:
    /// the simulator gives a hidden cause nothing, and the delay cost gives it the waits that it has ended.
    bool causes_overlap() const;

    std::vector<Action> actions(std::uint32_t rank, std::uint32_t step, const Fix& applied) const;
    std::string describe() const;
};

Job make_job(std::uint64_t seed, std::uint32_t most_ranks);

/// From 0 to 1.
double hashed_share(std::initializer_list<std::uint64_t> parts);

}  // namespace mpisample::oracle
