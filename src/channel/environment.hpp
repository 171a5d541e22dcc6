#pragma once

// Hides the agent's environment variables from the program. LD_PRELOAD and our settings are injected at each exec, and
// the agent extracts them again before the program starts. So the program sees its own environment, and may change it
// as it likes. Nothing here allocates, since an exec may follow a vfork.

#include <cstddef>
#include <span>
#include <string_view>

namespace mpisample::channel {

constexpr std::string_view setting_prefix = "MPISAMPLE_INTERNAL_";
constexpr std::string_view path_setting = "MPISAMPLE_INTERNAL_CHANNEL";
constexpr std::string_view socket_setting = "MPISAMPLE_INTERNAL_CHANNEL_SOCKET";
constexpr std::string_view token_setting = "MPISAMPLE_INTERNAL_TOKEN";
constexpr std::string_view library_setting = "MPISAMPLE_INTERNAL_LIBRARY";
constexpr std::string_view trace_mpi_setting = "MPISAMPLE_INTERNAL_TRACE_MPI";
constexpr std::string_view no_partners_setting = "MPISAMPLE_INTERNAL_NO_PARTNERS";

/// An array like `environ`: `NAME=VALUE` strings, ended by a null pointer. A null array counts as empty.
using Variables = char* const*;

/// The value of a variable, or null.
const char* find_variable(Variables variables, std::string_view name);

/// How many elements inject() needs in its `storage`.
std::size_t injection_size(Variables environment, Variables settings);

/// Builds in `storage` a copy of the environment that preloads the agent. `settings` must include library_setting.
Variables inject(Variables environment, Variables settings, std::span<char*> storage);

/// Undoes inject() in place, and moves the agent's variables to `settings`, ended by a null pointer.
void extract(char** environment, std::span<char*> settings);

}  // namespace mpisample::channel
