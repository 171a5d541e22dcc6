#pragma once

#include <optional>
#include <string>

#include "analysis/mpi_state/rules.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::analysis {

struct NamedCall {
    std::string name;
    CallRole role = CallRole::ordinary;
    bool binding = false;  ///< The frame is the call itself, and not a function that it hands over to.
    bool guessed = false;
};

/// What the rules say about one frame, whatever stack it is in.
struct FrameFacts {
    runtimes::LibraryKind library = runtimes::LibraryKind::own;
    std::optional<State> state;
    std::optional<NamedCall> call;
    bool on_file = false, on_stream = false;
    bool is_nameless_fortran = false, converts_text = false;
};

FrameFacts facts_of(const Frame& frame);

}  // namespace mpisample::analysis
