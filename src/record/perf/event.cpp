#include "record/perf/event.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"

namespace mpisample::record::perf {
namespace {

bool counts_time(const perf_event_attr& attributes) {
    return attributes.type == PERF_TYPE_SOFTWARE &&
           (attributes.config == PERF_COUNT_SW_TASK_CLOCK || attributes.config == PERF_COUNT_SW_CPU_CLOCK);
}

}  // namespace

bool Event::is_time() const {
    return counts_time(attributes);
}

OpenEvent open_event(perf_event_attr attributes, pid_t tid, int group_leader) {
    attributes.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    base::Descriptor descriptor(
        static_cast<int>(syscall(SYS_perf_event_open, &attributes, tid, -1, group_leader, PERF_FLAG_FD_CLOEXEC)));
    const bool never_starts = attributes.disabled != 0 && attributes.enable_on_exec == 0;
    return {std::move(descriptor), counts_time(attributes) && !never_starts ? attributes.sample_period : 0};
}

OpenEvent open_signalling_event(perf_event_attr attributes, pid_t tid, int signal) {
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    OpenEvent event = open_event(attributes, tid);
    const f_owner_ex owner{F_OWNER_TID, tid};
    const bool signals = event && fcntl(event.get(), F_SETOWN_EX, &owner) == 0 &&
                         fcntl(event.get(), F_SETSIG, signal) == 0 && fcntl(event.get(), F_SETFL, O_ASYNC) == 0;
    return signals ? std::move(event) : OpenEvent();
}

void restart(int event) {
    ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
    ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
}

std::uint64_t Total::missed(std::uint64_t stopped_ns) const {
    const std::uint64_t counting_ns = running_ns - std::min(running_ns, stopped_ns);
    if (counting_ns == 0 || enabled_ns <= counting_ns) return 0;
    return static_cast<std::uint64_t>(static_cast<double>(count) * static_cast<double>(enabled_ns - counting_ns) /
                                      static_cast<double>(counting_ns));
}

Total read_total(int event) {
    Total total;
    return read(event, &total, sizeof total) == sizeof total ? total : Total();
}

int probe(const Event& event, bool kernel) {
    perf_event_attr attributes = event.attributes;
    attributes.disabled = 1;
    attributes.exclude_kernel = kernel ? 0 : 1;
    attributes.exclude_hv = 1;
    attributes.sample_period = 1'000'000;
    return open_event(attributes, 0) ? 0 : errno;
}

std::string explain_refusal(const Event& event, int error) {
    if (error == EMFILE || error == ENFILE) return "there is no descriptor left for a perf event. Raise `ulimit -n`.";
    if (error == EACCES || error == EPERM || error == ENOSYS) {
        const long paranoid = kernel_setting("perf_event_paranoid", 2);
        if (paranoid > 2) {
            return fmt::format(
                "perf_event_open is forbidden: kernel.perf_event_paranoid is {}. Ask your administrator to set it to "
                "2.",
                paranoid);
        }
        return fmt::format(
            "perf_event_open is forbidden ({}), probably by a container's seccomp filter. Ask for that call to be "
            "allowed.",
            base::errno_text(error));
    }
    if (!event.is_software() && probe(encode_event("cycles"), false) != 0) {
        return fmt::format(
            "'{}' needs hardware counters, and this machine has none, as is usual in a virtual machine. Leave out -e "
            "to "
            "sample CPU time.",
            event.name);
    }
    return fmt::format("this machine cannot sample '{}': {}. Choose another from `mpisample --list-events`.",
                       event.name, base::errno_text(error));
}

long kernel_setting(const std::string& name, long fallback) {
    const std::string text = base::read_file("/proc/sys/kernel/" + name).value_or("");
    return base::parse_integer<long>(base::trim(text)).value_or(fallback);
}

}  // namespace mpisample::record::perf
