#pragma once

// What a function's names and its module rule out, before any of its code is read.

#include <string_view>

#include "channel/patch_protocol.hpp"
#include "record/patching/functions.hpp"

namespace mpisample::patch {

/// Why no function of the module may be patched.
Reason module_refusal(const elf::Image& image);

/// Why the function may not be timed.
Reason name_refusal(const Function& function, std::string_view file_name);

/// Whether a call of it that comes from the agent is the agent's own, and is not to count.
bool may_be_used_by_agent(const Function& function, std::string_view file_name);

/// The agent has to see each catch, to end the calls that the exception has left.
bool begins_catch(const Function& function);

/// A quick test that spares most modules the listing of their functions.
bool may_begin_catch(const elf::Image& image);

}  // namespace mpisample::patch
