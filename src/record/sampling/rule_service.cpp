#include "record/sampling/rule_service.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "record/sampling/pid_namespaces.hpp"

namespace mpisample::record {

RuleService::RuleService(const AgentChannel& channel, AgentModules& modules)
    : channel_(channel), modules_(modules), memory_(channel.map(channel::supplements_part(channel.slot_count()))) {}

void RuleService::answer() {
    if (!memory_) return;
    auto& supplements = *reinterpret_cast<channel::Supplements*>(memory_.bytes().data());
    const std::uint32_t asked = supplements.questions_asked;
    if (std::exchange(questions_seen_, asked) == asked) return;
    for (std::uint32_t slot = 0; slot < channel_.slot_count(); ++slot) {
        channel::Supplements::Question& question = supplements.questions[slot];
        if (question.is_open == 0) continue;
        const base::PackedFrame frame = question.frame;
        if (!supplements.find(frame)) {
            const pid_t pid = outer_ids(channel_.shared(), channel_.shared().slots[slot]).pid;
            KnownModule& module = modules_.find(frame.module(), pid);
            supplements.add(frame, module.supplement(frame.address()));
        }
        question.is_open = 0;
        syscall(SYS_futex, &question.is_open, FUTEX_WAKE, 1);
    }
}

}  // namespace mpisample::record
