#include "record/metrics/file_calls.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/stat.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "arch/cpu.hpp"
#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "format/metric_names.hpp"
#include "runtimes/libraries.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::record {
namespace {

using Action = FileCalls::Action;

/// The C library's functions whose system call takes a descriptor first.
constexpr std::pair<Action, std::string_view> descriptor_functions[] = {
    {Action::reads, "read readv pread64 preadv64 preadv64v2 __read_nocancel __pread64_nocancel"},
    {Action::writes, "write writev pwrite64 pwritev64 pwritev64v2 __write_nocancel sendfile64 copy_file_range"},
    {Action::other, "fsync fdatasync sync_file_range ftruncate64 fallocate64 posix_fallocate64 lseek64 flock fcntl64"},
    {Action::other, "fstat64 __fxstat64"},
    {Action::closes, "close __close_nocancel"},
};

/// How many frames to search from the innermost: newer C libraries make the system call in helper functions.
constexpr std::size_t deepest_helper = 4;

constexpr std::size_t most_named_files = 2000, most_remembered = 4096;

bool is_stored_file(const std::string& link, const std::string& target) {
    if (!target.starts_with('/') || runtimes::matches_any("/proc/* /sys/* /memfd:*", target)) return false;
    // Without the flag, a network file system would ask its server, and write out the program's data first.
    constexpr int dont_sync = 0x4000;  // AT_STATX_DONT_SYNC. glibc has it and the function only since 2.28.
    struct statx facts {};
    if (syscall(SYS_statx, AT_FDCWD, link.c_str(), dont_sync, STATX_TYPE, &facts) != 0)
        return !target.starts_with("/dev/");
    return S_ISREG(facts.stx_mode) || S_ISDIR(facts.stx_mode) || S_ISBLK(facts.stx_mode);
}

}  // namespace

const std::vector<FileCalls::Function>* FileCalls::functions_of(std::uint32_t module) {
    const auto [place, is_new] = functions_.try_emplace(module);
    std::optional<std::vector<Function>>& functions = place->second;
    if (is_new && runtimes::is_c_library(file_name(catalog_[module].description.path))) {
        functions.emplace();
        const auto image = elf::Image::parse(catalog_[module].bytes);
        std::map<std::string_view, Action> actions;
        for (const auto& [action, names] : descriptor_functions) {
            for (const std::string_view name : base::split(names, ' ')) actions[name] = action;
        }
        for (const elf::Symbol& symbol : image ? image->symbols(SHT_DYNSYM) : std::vector<elf::Symbol>()) {
            const auto action = actions.find(symbol.name);
            if (symbol.defined && action != actions.end())
                functions->push_back({symbol.address, symbol.address + symbol.size, action->second});
        }
    }
    return functions ? &*functions : nullptr;
}

base::PackedFrame FileCalls::file_label(std::string_view path) {
    if (paths_.size() < most_named_files) paths_.emplace(path);
    return catalog_.label_frame(format::ModuleKind::state, format::names::file_label, paths_.contains(path) ? path : "",
                                0);
}

FileCalls::Label FileCalls::label_of(pid_t pid, int descriptor, Action action) {
    if (targets_.size() > most_remembered) targets_.clear();
    Target& known = targets_[{pid, descriptor}];
    const std::int64_t now_ns = base::monotonic_ns();
    // After a close, the number may already be another file's.
    if (action == Action::closes || now_ns - known.read_at_ns < base::ns_per_ms) return known.label;
    known.read_at_ns = now_ns;
    const std::string link = fmt::format("/proc/{}/fd/{}", pid, descriptor);
    const std::string target(without_deleted_mark(link_target(link)));
    if (!target.empty() && target != known.link) {
        known.link = target;
        known.label = is_stored_file(link, target) ? Label(file_label(target)) : std::nullopt;
    }
    return known.label;
}

Stack FileCalls::label(pid_t pid, Stack stack, std::int64_t argument, bool on_cpu) {
    const Function* call = nullptr;
    std::span<const base::PackedFrame> callers = stack.frames;
    while (call == nullptr && !callers.empty() && stack.frames.size() - callers.size() < deepest_helper) {
        const std::vector<Function>* functions = functions_of(callers.back().module());
        if (functions == nullptr) return stack;
        const std::uint64_t address = callers.back().address();
        for (const Function& function : *functions) {
            if (address >= function.start && address < function.end) call = &function;
        }
        callers = callers.first(callers.size() - 1);
    }
    if (call == nullptr) return stack;

    // A sample just before or after the system call has no argument. It reuses the last label seen under the same
    // callers.
    if (by_callers_.size() > most_remembered) by_callers_.clear();
    Label& label = by_callers_[base::stable_hash(reinterpret_cast<const char*>(callers.data()), callers.size_bytes())];
    if (argument >= 0 && argument <= INT_MAX) {
        label = label_of(pid, static_cast<int>(argument), call->action);
        Tally& tally = tallies_[static_cast<std::size_t>(call->action)];
        if (on_cpu) ++(label ? tally.on_files : tally.elsewhere);
    }
    has_lost_descriptor_ |= !label && argument == arch::lost_argument && call->action <= Action::writes;
    if (!label) return stack;
    frames_.assign(stack.frames.begin(), stack.frames.end());
    frames_.push_back(*label);
    return {frames_, stack.truncation};
}

FileCalls::Tally FileCalls::take_tally(Action action) {
    return std::exchange(tallies_[static_cast<std::size_t>(action)], {});
}

}  // namespace mpisample::record
