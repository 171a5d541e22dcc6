#pragma once

#include <optional>
#include <string>

#include "analysis/mpi_state/rules.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::analysis {

struct NamedCall {
    std::string name;
    CallRole role = CallRole::ordinary;
    bool binding = false;  ///< The frame is the MPI function itself, not an internal one that implements it.
    bool guessed = false;
};

/// What a function of a GPU's API does. If a stack has several, the one that comes last in this list decides.
enum class GpuRole : std::uint8_t { other, queues, launches, waits, sets_up };

/// What the rules say about one frame, whatever stack it is in.
struct FrameFacts {
    runtimes::LibraryKind library = runtimes::LibraryKind::own;
    std::optional<State> state;
    std::optional<NamedCall> call;
    bool on_file = false, on_stream = false;
    bool is_nameless_fortran = false, converts_text = false;
    std::optional<GpuRole> gpu_role{};  ///< Set for every frame of a GPU's software.
    std::string gpu_call{};             ///< The name of the API function. Empty for an internal one.
};

FrameFacts facts_of(const Frame& frame);

}  // namespace mpisample::analysis
