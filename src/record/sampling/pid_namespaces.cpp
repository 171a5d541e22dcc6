// Translates thread ids from a container's pid namespace to the wrapper's. A thread cannot learn the id that it has
// outside its namespace, and its inner id would name an unrelated process here. So the wrapper searches its descendants
// for the thread that has this inner id in that namespace, by NSpid in /proc/PID/status.

#include "record/sampling/pid_namespaces.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>

#include "record/sampling/proc.hpp"

namespace mpisample::record {
namespace {

/// The kernel's PID_MAX_LIMIT. A thread that ended before it was found gets an id above this, which no real thread has.
/// It is then treated like any thread that came and went between two rounds, and its samples are kept.
constexpr pid_t first_unused_pid = 1 << 22;

bool is_process_of(const channel::Slot& slot, pid_t pid) {
    if (number_in_container(pid, pid) != slot.pid) return false;
    const std::string link = link_target(fmt::format("/proc/{}/ns/pid", pid));
    // A process that is not dumpable does not show its namespace.
    return link.empty() ? errno == EACCES : link == fmt::format("pid:[{}]", slot.pid_namespace);
}

std::optional<pid_t> find_process(const channel::Slot& slot) {
    for (std::vector<pid_t> open = children_of(getpid(), getpid()); !open.empty();) {
        const pid_t pid = open.back();
        open.pop_back();
        if (is_process_of(slot, pid)) return pid;
        for (const pid_t tid : threads_of(pid)) std::ranges::copy(children_of(pid, tid), std::back_inserter(open));
    }
    return std::nullopt;
}

channel::ThreadIds find_thread(const channel::Channel& channel, const channel::Slot& slot) {
    const auto slots = channel.touched_slots();
    // Usually the process is known already, from another of its threads or from this one before an exec.
    const auto relative = std::ranges::find_if(slots, [&](const channel::Slot& other) {
        return other.outer.tid != 0 && other.pid_namespace == slot.pid_namespace && other.pid == slot.pid;
    });
    const bool has_relative = relative != slots.end();
    std::optional<pid_t> pid =
        has_relative && is_process_of(slot, relative->outer.pid) ? relative->outer.pid : find_process(slot);
    // Try again, since /proc's list of children can skip one if another exits while it is read.
    if (!pid) pid = find_process(slot);
    if (!pid && has_relative) pid = relative->outer.pid;
    const auto unused = [](pid_t inner) { return first_unused_pid + (inner & (first_unused_pid - 1)); };
    if (!pid) return {unused(slot.pid), unused(slot.tid)};
    if (slot.tid == slot.pid) return {*pid, *pid};
    const std::vector<pid_t> threads = threads_of(*pid);
    const auto newest = std::find_if(threads.rbegin(), threads.rend(),
                                     [&](pid_t tid) { return number_in_container(*pid, tid) == slot.tid; });
    return {*pid, newest != threads.rend() ? *newest : unused(slot.tid)};
}

}  // namespace

channel::ThreadIds outer_ids(const channel::Channel& channel, const channel::Slot& slot) {
    if (slot.pid_namespace == channel.surroundings.pid_namespace) return {slot.pid, slot.tid};
    if (slot.outer.tid == 0) slot.outer = find_thread(channel, slot);
    return slot.outer;
}

}  // namespace mpisample::record
