#pragma once

// The reasons not to patch that follow from a function's names and its module alone, without reading its code.

#include <string_view>

#include "channel/patch_protocol.hpp"
#include "record/patching/functions.hpp"

namespace mpisample::record::patching {

/// Why no function of the module may be patched.
Reason module_refusal(const elf::Image& image);

/// Why the function may not be timed.
Reason name_refusal(const Function& function, std::string_view file_name);

/// Whether the agent may call this function for its own purposes. Those calls must not be counted.
bool may_be_used_by_agent(const Function& function, std::string_view file_name);

/// Whether it is __cxa_begin_catch. The agent has to see each catch, to end the calls that the exception has unwound.
bool begins_catch(const Function& function);

/// A quick test for that symbol, which saves listing the functions of most modules.
bool may_begin_catch(const elf::Image& image);

}  // namespace mpisample::record::patching
