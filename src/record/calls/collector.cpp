#include "record/calls/collector.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace mpisample::tracer {
namespace {

using shared::SlotState;

bool task_is_gone(const std::string& task) {
    return !task.empty() && access(("/proc/" + task).c_str(), F_OK) != 0 && errno == ENOENT;
}

}  // namespace

void Collector::begin_trace(record::Recording& recording) {
    if (std::exchange(has_begun_, true)) return;
    const TraceClock::Reading first = clock_.first();
    format::add_clock_reading(recording.writer(), {first.ticks, recording.file_time(first.monotonic_ns)});
    write_clock(recording);
}

std::uint64_t Collector::write_clock(record::Recording& recording) const {
    const TraceClock::Reading now = clock_.read();
    format::add_clock_reading(recording.writer(), {now.ticks, recording.file_time(now.monotonic_ns)});
    return now.ticks;
}

void Collector::follow_new_threads(record::Recording& recording) {
    const shared::Control& control = memory_.control();
    const std::uint32_t used = std::min(control.slots_used.load(), memory_.capacity());
    missed_thread_ = false;
    for (std::uint32_t index = 0; index < used; ++index) {
        const shared::SlotOwner& owner = control.owners[index];
        if (owner.state < SlotState::active || threads_.contains(index)) continue;
        const std::optional<format::ThreadId> thread = recording.agent_thread(owner.serial);
        MappedSlot slot = thread ? memory_.map_slot(index) : nullptr;
        if (!thread || !slot) {
            missed_thread_ = true;
            continue;
        }
        begin_trace(recording);
        std::string task(owner.task, strnlen(owner.task, sizeof owner.task));
        for (auto& [other_index, other] : threads_) {
            other.replaced |= other.task == task && control.owners[other_index].serial < owner.serial && !task.empty();
        }
        ThreadCollector collector(*slot, *thread, paths_, budget_);
        threads_.emplace(index, Followed{std::move(slot), std::move(task), std::move(collector)});
    }
}

Collector::Threads::iterator Collector::retire(record::Recording& recording, Threads::iterator thread,
                                               bool reuse_slot) {
    thread->second.collector.drain(recording, true);
    thread->second.collector.flush(recording, clock_.read().ticks);
    if (reuse_slot) memory_.free_slot(thread->first);
    return threads_.erase(thread);
}

bool Collector::poll(record::Recording& recording) {
    follow_new_threads(recording);
    bool hurry = false;
    for (auto next = threads_.begin(); next != threads_.end();) {
        Followed& thread = next->second;
        const bool is_ending = memory_.control().owners[next->first].state == SlotState::ending;
        if (thread.replaced || (is_ending && task_is_gone(thread.task))) {
            next = retire(recording, next, true);
        } else {
            hurry |= thread.collector.drain(recording, false) > shared::ring_cells / 32;
            ++next;
        }
    }
    return hurry;
}

void Collector::flush(record::Recording& recording, bool last) {
    poll(recording);
    // A full file takes nothing more until its end, and the counts keep.
    if (!has_begun_ || (!last && recording.is_full())) return;

    const std::uint64_t now_ticks = write_clock(recording);
    for (auto next = threads_.begin(); next != threads_.end();) {
        if (last || task_is_gone(next->second.task)) {
            next = retire(recording, next, !last);
        } else {
            (next++)->second.collector.flush(recording, now_ticks);
        }
    }
}

}  // namespace mpisample::tracer
