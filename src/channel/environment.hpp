#pragma once

// The variables that load the agent are put into the environment at each exec, and the agent takes them out again
// before the program starts. So the program sees its own environment, and may change it as it likes.
// Nothing here allocates: an exec may come after vfork.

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

/// `NAME=VALUE` strings and a null pointer. A null list is an empty one.
using Variables = char* const*;

/// The value of a variable, or null.
const char* find_variable(Variables variables, std::string_view name);

/// The number of words that inject() needs.
std::size_t injection_size(Variables environment, Variables settings);

/// The environment with the agent in it, built in `storage`. `settings` hold library_setting among others.
Variables inject(Variables environment, Variables settings, std::span<char*> storage);

/// Undoes inject() in place. The settings go to `settings`, with a null pointer after them.
void extract(char** environment, std::span<char*> settings);

}  // namespace mpisample::channel
