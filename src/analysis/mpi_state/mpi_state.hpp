#pragma once

// Gives each sample a *state*, such as computing or waiting in MPI, from the names in its stack. It also finds where
// each stack enters MPI or a GPU's software, and through which call. The rules are in rules.hpp and gpu_rules.hpp.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::analysis {

using model::Count;
using model::Frame;
using model::FrameId;
using model::FrameKind;
using model::Profile;
using model::root_stack;
using model::SampleKind;
using model::StackId;
using model::TimedCount;

enum class State : std::uint8_t {
    compute,
    mpi_wait,
    mpi_transfer,
    mpi_reduce,
    mpi_match,  ///< Searching the queue of messages or of receives.
    mpi_other,
    openmp_wait,  ///< Also a worker's idling between regions.
    gpu_wait,     ///< Spinning or asleep, also in a copy that blocks.
    gpu_launch,   ///< Handing kernels and copies to a GPU.
    gpu_other,    ///< Also a driver's own threads.
    io,           ///< In a call on a file, running or asleep.
    blocked,      ///< Asleep outside MPI.
    unknown,      ///< Lost, or without enough of a stack to tell.
};

struct StateName {
    std::string_view key, label;
};

/// In the order of State.
constexpr std::array<StateName, 13> state_names{{
    {"compute", "compute"},
    {"mpi_wait", "MPI waiting"},
    {"mpi_transfer", "MPI moving data"},
    {"mpi_reduce", "MPI reducing"},
    {"mpi_match", "MPI matching"},
    {"mpi_other", "MPI other"},
    {"openmp_wait", "OpenMP waiting"},
    {"gpu_wait", "GPU waiting"},
    {"gpu_launch", "GPU launching"},
    {"gpu_other", "GPU other"},
    {"io", "I/O"},
    {"blocked", "blocked"},
    {"unknown", "unknown"},
}};

constexpr std::size_t state_count = state_names.size();
using format::sample_kind_count;

constexpr std::size_t index_of(State state) {
    return static_cast<std::size_t>(state);
}

constexpr bool is_mpi(State state) {
    return state >= State::mpi_wait && state <= State::mpi_other;
}

/// What an MPI call is for, as far as that changes the state of the time in it.
enum class CallRole : std::uint8_t {
    ordinary,
    waiting,     ///< It has nothing to do but wait or poll.
    reduction,   ///< It may call an operator of the program's.
    file,        ///< All of it is I/O, also its waiting for other ranks.
    start_up,    ///< MPI_Init and its like.
    shut_down,   ///< MPI_Finalize and its like.
    background,  ///< No call at all: one of MPI's own threads, constructors or destructors.
};

constexpr bool communicates(CallRole role) {
    return role != CallRole::start_up && role != CallRole::shut_down && role != CallRole::background;
}

/// Stands for the call where the frames do not tell which it is.
constexpr std::string_view unnamed_call = "[MPI]", unnamed_gpu_call = "[GPU driver]";

/// Classifies the stacks that the profile has at construction.
class MpiStacks {
public:
    explicit MpiStacks(const Profile& profile);

    std::size_t size() const { return stacks_.size(); }

    State state(const Count& count) const;

    bool is_in_kernel(const Count& count) const {
        return count.kind == SampleKind::system || count.kind == SampleKind::faulting ||
               (count.kind == SampleKind::running && stacks_[count.stack].kernel);
    }

    /// The part of the stack that ends in its outermost MPI frame, or root_stack if it has none.
    StackId entry(StackId stack) const { return stacks_[stack].entry; }
    bool in_mpi(StackId stack) const { return entry(stack) != root_stack; }

    /// As entry(), for MPI or a GPU's software, whichever the stack enters first. Reports show either as one call.
    StackId call_entry(StackId stack) const { return in_mpi(stack) ? entry(stack) : stacks_[stack].gpu_entry; }
    bool in_call(StackId stack) const { return call_entry(stack) != root_stack; }
    bool in_gpu(StackId stack) const { return !in_mpi(stack) && in_call(stack); }
    bool launches_kernel(StackId stack) const { return stacks_[stack].launches_kernel; }

    /// Whether the stack is that of a thread which MPI or a driver has started for itself.
    bool is_background(StackId stack) const {
        return role(stack) == CallRole::background || stacks_[stack].is_drivers_thread;
    }

    /// For a stack in a call: its name as C spells it, with `?` if it was inferred from inner frames, or unnamed_call
    /// or unnamed_gpu_call.
    const std::string& call(StackId stack) const { return calls_[stacks_[stack].call]; }
    CallRole role(StackId stack) const { return stacks_[stack].role; }

    /// The same by the number of the call, which many stacks share. The plain name has no `?`.
    std::uint32_t call_number(StackId stack) const { return stacks_[stack].call; }
    CallRole role_of_call(std::uint32_t call) const { return roles_[call]; }
    const std::string& name_of_call(std::uint32_t call) const { return calls_[call]; }
    std::string_view plain_name(std::uint32_t call) const {
        return std::string_view(calls_[call]).substr(0, calls_[call].find('?'));
    }

    /// Whether the innermost frame is the MPI function itself, in its C or Fortran binding.
    bool is_binding(StackId stack) const { return stacks_[stack].binding; }

private:
    class Builder;
    struct Facts {
        StackId entry = root_stack, gpu_entry = root_stack;
        std::uint32_t call = 0;
        State state = State::unknown;
        CallRole role = CallRole::ordinary;
        bool binding = false, kernel = false, launches_kernel = false, is_drivers_thread = false;
    };
    std::vector<Facts> stacks_;
    std::vector<std::string> calls_;
    std::vector<CallRole> roles_;
};

/// Whether the frame ends the stack of a call on a file. Its module is then that file.
bool is_file_label(const Frame& frame);

/// Whether an MPI function is a collective that may move data.
bool is_collective(std::string_view call);

/// Whether an MPI function is such a collective, or sends, receives or completes anything. False for MPI_Comm_split,
/// say.
bool moves_data(std::string_view call);

/// Such as `ring` of `allreduce`. Both are empty if the frame shows no algorithm.
struct Algorithm {
    std::string collective, name;

    bool belongs_to(const std::string& call) const;
    bool is_composed() const;

    /// The name to show under `call`. One collective may be built from others, as an allreduce from a reduce and a
    /// broadcast. The name then includes the inner collective.
    std::string name_within(const std::string& call) const { return belongs_to(call) ? name : name + " " + collective; }
};
Algorithm algorithm_of(const Frame& frame);

/// Empty if the frame shows none.
std::string_view transport_of(const Frame& frame);

}  // namespace mpisample::analysis
