#include "record/metrics/process_meter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "arch/cpu.hpp"
#include "base/text.hpp"

namespace mpisample::record {
namespace {

constexpr std::size_t most_open_processes = 16;

/// The start of a file under /proc.
class ProcText {
public:
    ProcText(base::Descriptor& kept, pid_t pid, const char* name) {
        if (!kept) kept = base::open_for_reading(fmt::format("/proc/{}/{}", pid, name));
        size_ = static_cast<std::size_t>(std::max<ssize_t>(0, pread(kept.get(), text_.data(), text_.size(), 0)));
    }

    std::string_view text() const { return {text_.data(), size_}; }

    std::optional<std::uint64_t> number_after(std::string_view key) const {
        const std::size_t found = text().find(key);
        if (found == std::string_view::npos) return std::nullopt;
        const std::string_view rest = base::trim(text().substr(found + key.size()));
        return base::parse_integer<std::uint64_t>(rest.substr(0, rest.find_first_of(" \n")));
    }

private:
    std::array<char, 8192> text_;  ///< Large, since `status` lists all the user's groups before the memory figures.
    std::size_t size_;
};

/// A process that was forked and has not called exec, and so shares pages with its parent by copy-on-write.
struct ForkedCopy {
    pid_t pid = 0, parent = 0;
    std::uint64_t faults = 0;
};

/// From `stat`, whose fields proc(5) lists.
std::optional<ForkedCopy> forked_copy(pid_t pid, std::string_view stat) {
    constexpr std::size_t parent_field = 2, flags_field = 7, faults_field = 8;
    constexpr std::uint64_t forked_without_exec = 0x40;  // PF_FORKNOEXEC
    const auto fields = base::split(stat.substr(stat.rfind(')') + 1), ' ');
    const auto number = [&](std::size_t field) {
        return field < fields.size() ? base::parse_integer<std::uint64_t>(fields[field]).value_or(0) : 0;
    };
    if ((number(flags_field) & forked_without_exec) == 0) return std::nullopt;
    return ForkedCopy{pid, static_cast<pid_t>(number(parent_field)), number(faults_field)};
}

}  // namespace

// A forked child's resident size includes all the pages that it shares with its parent, which must not count twice.
// `smaps` would tell them apart, but reading it walks the page tables and blocks the program's mmap meanwhile. So they
// are estimated, since each private page has cost the child a fault:
//
//   shared = min(child's resident size - child's minor faults * page size, parent's resident size)
ProcessFigures ProcessMeter::read(const TaskTable& tasks) {
    ProcessFigures all;
    std::map<pid_t, std::uint64_t> resident;
    std::vector<ForkedCopy> copies;
    std::erase_if(files_, [&](const auto& process) { return !tasks.all().contains(process.first); });
    for (const auto& [pid, task] : tasks.all()) {
        if (!task->is_main()) continue;
        Files& files = files_[pid];
        const ProcText status(files.status, pid, "status");
        all.resident += resident[pid] = status.number_after("\nVmRSS:").value_or(0) << 10;
        if (const auto copy = forked_copy(pid, ProcText(files.stat, pid, "stat").text())) copies.push_back(*copy);
        all.peak = std::max(all.peak, status.number_after("\nVmHWM:").value_or(0) << 10);
        // A process that has been waited for has passed its counts on to its parent.
        const ProcText io(files.io, pid, "io");
        all.has_traffic |= io.number_after("rchar:").has_value();
        all.read += io.number_after("rchar:").value_or(0);
        all.written += io.number_after("wchar:").value_or(0);
        if (files_.size() > most_open_processes) files_.erase(pid);
    }
    for (const auto& [pid, parent, faults] : copies) {
        const std::uint64_t untouched = resident[pid] - std::min(resident[pid], faults * arch::page_size());
        all.resident -= std::min(untouched, resident[parent]);
    }
    return all;
}

}  // namespace mpisample::record
