#pragma once

#include "record/agent_modules.hpp"

namespace mpisample::record {

/// Answers the agents' requests for unwind rules. See channel/supplements.hpp.
class RuleService {
public:
    RuleService(const AgentChannel& channel, AgentModules& modules);

    void answer();

private:
    const AgentChannel& channel_;
    AgentModules& modules_;
    base::Mapping memory_;
    std::uint32_t questions_seen_ = 0;
};

}  // namespace mpisample::record
