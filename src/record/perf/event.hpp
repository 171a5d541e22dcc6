#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file.hpp"
#include "record/perf/open_event.hpp"

namespace mpisample::record::perf {

struct Event {
    std::string name;
    perf_event_attr attributes{};  ///< Only the fields that select the event. The engines add how it is sampled.

    bool is_time() const;
    bool is_software() const { return attributes.type == PERF_TYPE_SOFTWARE; }
};

/// Encodes a libpfm4 name. Throws base::UsageError, with a suggestion where a known name is close.
Event encode_event(const std::string& name);

struct EventDescription {
    std::string name;
    std::string text;
};

/// The events that libpfm4 knows for this machine.
std::vector<EventDescription> known_events();

/// perf_event_open for one thread on any CPU. Empty, with errno set, on failure.
OpenEvent open_event(perf_event_attr attributes, pid_t tid, int group_leader = -1);

/// Stops the event, and starts it again with all of its group.
void restart(int event);

/// Opens an event that sends the thread `signal` at each overflow. It excludes the kernel, where a signal would
/// interrupt system calls.
OpenEvent open_signalling_event(perf_event_attr attributes, pid_t tid, int signal);

/// An event's count, as read(2) returns it. If counters are multiplexed, `running_ns` is less than `enabled_ns`.
struct Total {
    std::uint64_t count = 0, enabled_ns = 0, running_ns = 0;

    /// Estimates how many events went uncounted, through multiplexing or during a further `stopped_ns` of throttling:
    ///   count * (enabled - counting) / counting, where counting = running_ns - stopped_ns.
    std::uint64_t missed(std::uint64_t stopped_ns) const;
};

/// It can still be read after the thread has ended.
Total read_total(int event);

/// How long one interrupt of a clock event stalls a thread on this node. Measuring it takes 6 ms.
std::int64_t measure_interrupt_ns(const Event& time);

/// 0 if this user may count the event in user code, or with `kernel` also in the kernel; otherwise the errno.
int probe(const Event& event, bool kernel);

/// Why the kernel gave this errno for the event, and what to do about it.
std::string explain_refusal(const Event& event, int error);

/// The value of /proc/sys/kernel/NAME, or `fallback`.
long kernel_setting(const std::string& name, long fallback);

}  // namespace mpisample::record::perf
