#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "mpisample/base/file.hpp"

namespace mpisample::perf {

struct Event {
    std::string name;
    perf_event_attr attributes{};  ///< Only what chooses the event; the engines add how it is sampled.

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
base::Descriptor open_event(perf_event_attr attributes, pid_t tid);

/// 0 if this user may count the event in user code, or with `kernel` also in the kernel; otherwise the errno.
int probe(const Event& event, bool kernel);

/// Why the kernel gave this errno for the event, and what to do about it.
std::string explain_refusal(const Event& event, int error);

/// The value of /proc/sys/kernel/NAME, or `fallback`.
long kernel_setting(const std::string& name, long fallback);

}  // namespace mpisample::perf
