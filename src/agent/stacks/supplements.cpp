#include "agent/stacks/supplements.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "agent/process/own_memory.hpp"
#include "agent/process/process.hpp"
#include "arch/system_call.hpp"
#include "base/clock.hpp"

namespace mpisample::agent {
namespace {

/// A thread's waits for rules add up to at most this much plus 1% of its lifetime. An answer takes milliseconds, but on
/// a crowded node the wrapper may have to wait long for a CPU.
constexpr std::int64_t longest_wait_for_rules_ns = 250 * base::ns_per_ms;

/// The wait is cut into pieces of this length, to notice if the recording ends meanwhile.
constexpr std::int64_t longest_sleep_for_rules_ns = 20 * base::ns_per_ms;

constinit std::atomic<channel::Supplements*> shared_supplements = nullptr;
constinit thread_local std::int64_t waited_for_rules_ns = 0;

void ask_for_rules(channel::Channel& shared, channel::Supplements& supplements, base::PackedFrame frame) {
    const auto number = static_cast<std::size_t>(own_slot - shared.slots.data());
    if (number >= supplements.questions.size()) return;
    channel::Supplements::Question& question = supplements.questions[number];
    // If the previous request is still unanswered, do not wait again.
    if (question.is_open != 0) return;
    question.frame = frame;
    question.is_open = 1;
    ++supplements.questions_asked;
    const std::int64_t start_ns = base::monotonic_ns();
    wake_wrapper();

    const std::int64_t earned_ns = (start_ns - std::clamp<std::int64_t>(own_slot->start_ns, 0, start_ns)) / 100;
    const std::int64_t end_ns =
        start_ns + longest_wait_for_rules_ns + std::min<std::int64_t>(0, earned_ns - waited_for_rules_ns);
    std::int64_t now_ns = base::monotonic_ns();
    for (; question.is_open != 0 && !shared.closed && now_ns < end_ns; now_ns = base::monotonic_ns()) {
        const timespec timeout = base::to_timespec(std::min(end_ns - now_ns, longest_sleep_for_rules_ns));
        system_call(SYS_futex, &question.is_open, FUTEX_WAIT, 1, &timeout);
    }
    waited_for_rules_ns += now_ns - start_ns;
}

}  // namespace

std::optional<unwind::Supplement> find_supplement(base::PackedFrame frame, bool may_wait) {
    if (!this_process.is_recording() || own_slot == nullptr) return std::nullopt;
    channel::Channel& shared = *this_process.channel;
    channel::Supplements* supplements = shared_supplements;
    if (supplements == nullptr)
        supplements = keep_first(shared_supplements, map_part(channel::supplements_part(shared.slot_count)));
    if (supplements == nullptr) return std::nullopt;
    if (const auto found = supplements->find(frame); found || supplements->is_full || !may_wait) return found;
    ask_for_rules(shared, *supplements, frame);
    return supplements->find(frame);
}

}  // namespace mpisample::agent
