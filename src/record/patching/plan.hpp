#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arch/stub_code.hpp"
#include "channel/patch_protocol.hpp"
#include "elf/image.hpp"

namespace mpisample::record::patching {

using namespace channel::patch;

/// False if this CPU has no support for patching, or the build lacks its instruction decoder.
bool is_available();

/// The reason as reports spell it.
const char* describe(Reason reason);

struct Skipped {
    std::uint64_t address = 0;
    Reason reason = Reason::none;
};

/// How to patch one module, wherever it is loaded.
struct Plan : arch::StubCode {
    std::vector<Site> sites;  ///< In order of address.

    std::vector<std::uint64_t> timed;  ///< The chosen functions that have a site.
    std::vector<Skipped> skipped;      ///< The other chosen functions.
    Reason refusal = Reason::none;     ///< Why nothing in the module is patched, if so.

    PlanHeader header() const;
};

/// Decides from all the names of a function whether it is to be traced.
using Chooser = std::function<bool(std::span<const std::string> names)>;

/// Plans for the chosen functions, and for __cxa_begin_catch. `file_name` is the module's, without its
/// folder. An empty `choose` chooses nothing.
Plan make_plan(const elf::Image& image, std::string_view file_name, const Chooser& choose);

}  // namespace mpisample::record::patching
