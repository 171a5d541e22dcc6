#pragma once

#include <string>
#include <string_view>

namespace mpisample::runtimes {

/// The environment variables that select another algorithm for an MPI function, with a placeholder such as NUMBER for
/// the choice. `library` is what MPI_Get_library_version gives. Empty if there are none, or none are known.
std::string algorithm_setting(std::string_view library, std::string_view call);

/// Where that MPI lists the choices.
std::string_view algorithm_choices(std::string_view library);

}  // namespace mpisample::runtimes
