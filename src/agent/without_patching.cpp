// Replaces patching/ in the agent that patches no functions, and so has no thunks or stubs to hide from the unwinder.

#include "agent/process/services.hpp"
#include "agent/tracing/tracing.hpp"

namespace mpisample::agent {

void tracing::patch_hooks::library_loaded(const LoadedLibrary& /*library*/, bool /*has_not_run*/) {}

void tracing::patch_hooks::jumping_to(std::uintptr_t /*stack_pointer*/) {}

void tracing::patch_hooks::thread_ending() {}

std::uintptr_t hooks::true_return_address(std::uintptr_t /*slot*/, std::uintptr_t value) {
    return value;
}

void hooks::leave_generated_code(std::uintptr_t& /*pc*/, std::uintptr_t& /*sp*/) {}

}  // namespace mpisample::agent
