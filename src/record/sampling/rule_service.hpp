#pragma once

#include "record/agent_modules.hpp"

namespace mpisample::record {

/// Answers the agents' questions for unwind rules.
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
