// An agent that traces is linked with -z initfirst, so that it is ready before any constructor can call a function or
// start a thread. That is also before libc's constructor, which sets the variables below.

#include "agent/early_start.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace mpisample::agent {
namespace {

constinit bool is_first = false;

[[gnu::constructor(101)]] void set_libc_variables(int count, char** arguments, char** environment) {
    is_first = environ == nullptr;
    if (!is_first) return;
    environ = environment;
    if (count == 0) return;
    char* const slash = std::strrchr(arguments[0], '/');
    program_invocation_name = arguments[0];
    program_invocation_short_name = slash != nullptr ? slash + 1 : arguments[0];
}

}  // namespace

bool has_started_first() {
    return is_first;
}

}  // namespace mpisample::agent
