#pragma once

#include <vector>

#include "record/agent_channel.hpp"
#include "record/sampling/module_catalog.hpp"

namespace mpisample::record {

/// Translates the agents' module numbers, for files and labels, into those of the wrapper's ModuleCatalog.
class AgentModules {
public:
    AgentModules(const AgentChannel& channel, ModuleCatalog& catalog) : channel_(channel), catalog_(catalog) {}

    /// `pid` is a process that may have the module loaded.
    KnownModule& find(std::uint32_t number, pid_t pid);

    base::PackedFrame in_catalog(base::PackedFrame frame, pid_t pid) {
        return {find(frame.module(), pid).number, frame.address()};
    }

private:
    std::uint32_t read_file(std::uint32_t number, pid_t pid);
    std::uint32_t read_label(std::uint32_t number);

    const AgentChannel& channel_;
    ModuleCatalog& catalog_;
    base::Mapping labels_;
    std::vector<std::uint16_t> known_;  ///< Indexed by the agents' number. `anonymous` until looked up.
};

}  // namespace mpisample::record
