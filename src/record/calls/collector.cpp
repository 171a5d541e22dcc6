#include "record/calls/collector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "channel/caveat.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::record::calls {
namespace {

// Calls that take longer than this, or lie further apart, are not a polling loop, and are too few to need folding.
constexpr std::int64_t longest_folded_call_ns = 100'000;
constexpr std::int64_t longest_folded_gap_ns = base::ns_per_ms;

constexpr std::pair<channel::Caveat, const char*> caveat_warnings[] = {
    {channel::Caveat::too_many_call_sites,
     "traced functions are called from too many places, so some calls are counted with no time; trace fewer functions"},
    {channel::Caveat::foreign_caller,
     "calls from generated code, or from code without unwind tables, are counted with no time, because such code may "
     "walk its own stacks; the samples still show their time"},
    {channel::Caveat::unseen_jump,
     "some traced calls were left by a switch of stacks or by an exception that could not be followed; their counts "
     "are exact, but their times and nesting may be wrong, so compare them with the samples"},
    {channel::Caveat::other_namespace,
     "libraries in another namespace of the loader (dlmopen, LD_AUDIT) are not traced; open them with dlopen to trace "
     "them"},
};

}  // namespace

Collector::Collector(const Options& options, const Rules& rules, const record::AgentChannel& channel,
                     record::AgentModules& modules, record::SampleLog& log, pid_t pid,
                     std::span<const std::string> mpi_variables)
    : options_(options),
      channel_(channel),
      log_(log),
      budget_(options.max_size),
      memory_(channel.map(channel::control_part(channel.slot_count()))),
      control_(reinterpret_cast<channel::shared::Control*>(memory_.bytes().data())),
      standstills_(channel, log, clock_.ticks_in(base::ns_per_second)) {
    for (const std::string& notice : rules.notices()) log_.warn(notice);
    if (control_ == nullptr) {
        if (options.any())
            log_.warn(
                "nothing is traced, because the shared memory cannot be made large enough; raise ulimit -f and -v");
        return;
    }
    paths_ = std::make_unique<PathTable>(control_->names, modules, log, pid);
    control_->ticks_are_cycles = clock_.counts_cycles();
    control_->ticks_per_ms = clock_.ticks_in(base::ns_per_ms);
    control_->limits = {clock_.ticks_in(options.min_duration_ns), clock_.ticks_in(longest_folded_call_ns),
                        clock_.ticks_in(longest_folded_gap_ns),
                        options.depth != 0 ? options.depth : channel::shared::max_depth};
    rules.mpi_call_rules().copy(control_->mpi_rules, sizeof control_->mpi_rules - 1);
    variables_.emplace(control_->variables, mpi_variables, log);
    poll();
    if (!options.any()) return;
    log_.mark_as_traced();
    write_clock(clock_.read());
}

void Collector::poll() {
    const std::int64_t now_ns = base::monotonic_ns();
    keep_window(now_ns);
    if (variables_) variables_->poll(now_ns, false);
}

void Collector::keep_window(std::int64_t now_ns) {
    const bool inside = now_ns >= log_.bounds().begin_ns && now_ns < log_.bounds().end_ns;
    const channel::shared::Phase phase =
        inside ? channel::shared::Phase::recording : channel::shared::Phase::outside_window;
    if (control_ != nullptr && control_->phase.get() != phase) control_->phase.set(phase);
}

/// Writes a (ticks, nanoseconds) pair, and the one before it unless that is in the file already. With both, a reader
/// can convert the ticks in between to the microsecond.
void Collector::write_clock(TraceClock::Reading reading) {
    for (const TraceClock::Reading each : {std::exchange(last_reading_, reading), reading}) {
        if (std::exchange(written_clock_ns_, each.monotonic_ns) == each.monotonic_ns) continue;
        format::add_clock_reading(log_.writer(), {each.ticks, each.monotonic_ns - log_.bounds().begin_ns});
    }
}

std::unique_ptr<ThreadCollector> Collector::follow(std::uint32_t slot, format::ThreadId thread) {
    base::Mapping calls = channel_.map(channel::calls_part(channel_.slot_count(), slot));
    if (!calls || !paths_) {
        has_missed_thread_ = true;
        return nullptr;
    }
    return std::make_unique<ThreadCollector>(std::move(calls), thread, log_, *paths_, budget_);
}

void Collector::retire(ThreadCollector& thread) {
    const TraceClock::Reading now = clock_.read();
    write_clock(now);
    thread.drain(true, log_.is_full());
    thread.flush(now.ticks);
    write_mpi_counts(thread, now.ticks);
    standstills_.poll_last(thread, now.ticks);
}

void Collector::write_mpi_counts(ThreadCollector& thread, std::uint64_t now_ticks) {
    const std::string_view text(control_->mpi_library, sizeof control_->mpi_library);
    const std::string library(has_named_mpi_ ? "" : text.substr(0, text.find('\0')));
    has_named_mpi_ |= thread.flush_mpi_counts(now_ticks, library) && !library.empty();
}

/// Each record costs the file a chunk. So the counts of MPI calls are written at intervals of a quarter of the time
/// recorded so far, and a run without a trace writes only when there is something new.
void Collector::flush_counted(std::span<ThreadCollector* const> threads, TraceClock::Reading now) {
    const bool writes_counts = now.monotonic_ns >= next_counts_ns_ && !threads.empty();
    if (writes_counts) next_counts_ns_ = now.monotonic_ns + (now.monotonic_ns - log_.bounds().begin_ns) / 4;
    bool has_news = writes_counts;
    for (ThreadCollector* thread : threads) {
        has_news |= thread->flush_timeline();
        if (writes_counts) write_mpi_counts(*thread, now.ticks);
    }
    if (has_news) write_clock(now);
    last_reading_ = now;
}

void Collector::flush(std::span<ThreadCollector* const> threads, bool last) {
    if (control_ == nullptr) return;
    const TraceClock::Reading now = clock_.read();
    if (last) control_->phase.set(channel::shared::Phase::closed);
    // A full file takes nothing more until the last flush. No counts are lost, since they are totals in the channel.
    if (log_.is_traced() && (last || !log_.is_full())) write_clock(now);
    if (last) {
        for (ThreadCollector* thread : threads) retire(*thread);
    } else if (!log_.is_full()) {
        flush_counted(threads, now);
        for (ThreadCollector* thread : threads) {
            if (log_.is_traced()) thread->flush(now.ticks);
            standstills_.poll(*thread, now.ticks);
        }
    }
    if (budget_.has_cut()) {
        log_.warn(
            "a rank's timeline has reached --trace-max-size and is cut there. Calls are still counted and timed, and "
            "sampling goes on. For more, raise it, as in --trace-max-size 4G or --trace-max-size unlimited");
    }
    if (last && variables_) variables_->poll(std::min(now.monotonic_ns, log_.bounds().end_ns - 1), true);
    if (last) warn_of_gaps();
}

void Collector::warn_if_mpi_was_bypassed(const record::ModuleCatalog& catalog) {
    // A configuration file or --delay may legitimately exclude every call that was made.
    const bool wants_all = (options_.mpi || options_.mpi_internals) && options_.config_file.empty();
    if (!wants_all || channel_.shared().has_confined_process || log_.bounds().is_delayed || !paths_ ||
        paths_->has_mpi_call())
        return;
    const auto is_sampled_mpi = [](const record::KnownModule& module) {
        return module.id && runtimes::is_mpi_interface(base::base_name(module.description.path));
    };
    if (std::ranges::none_of(catalog.all(), is_sampled_mpi)) return;
    log_.warn(
        "the MPI library ran, but --trace-mpi saw no call. It cannot see into another namespace of the dynamic linker "
        "(dlmopen), nor where the system forbids changing a library's symbol table. The samples still show the calls");
}

format::RegionId Collector::region(std::uint32_t token) {
    if (control_ == nullptr || token == 0 || token > std::size(control_->regions)) return format::no_region;
    // Insert the entry before recursing, so that a cycle in a corrupted table cannot recurse for ever.
    const auto [known, is_new] = regions_.try_emplace(token, format::no_region);
    if (!is_new) return known->second;
    const std::uint64_t entry = control_->regions[token - 1];
    const format::RegionId outer = region(entry >> 32);
    const std::string name = name_at(control_->names, static_cast<std::uint32_t>(entry) - 1).text;
    return regions_[token] = log_.writer().add_region(outer, name);
}

void Collector::warn_of_gaps() {
    const channel::shared::Control& control = *control_;
    for (const auto& [caveat, warning] : caveat_warnings) {
        if ((control.caveats & static_cast<std::uint32_t>(caveat)) != 0) log_.warn(warning);
    }
    if (log_.is_traced() && channel_.shared().has_confined_process) {
        log_.warn("the program confined itself with a seccomp filter, so tracing ended there. It was still sampled");
    }
    const bool lacks_threads = control.calls_without_slot != 0 || has_missed_thread_;
    if (lacks_threads && !log_.is_traced()) {
        log_.note(fmt::format("the calls of some threads were not recorded: each needs {} MB within ulimit -f and -v",
                              (sizeof(channel::shared::ThreadCalls) >> 20) + 1));
    } else if (lacks_threads) {
        log_.warn(
            fmt::format("some threads are missing from the trace: each needs {} MB within ulimit -f and "
                        "ulimit -v, and at most {} can be traced at once",
                        (sizeof(channel::shared::ThreadCalls) >> 20) + 1, channel_.slot_count()));
    }
    if (const std::uint64_t calls = control.calls_without_slot; calls != 0 && log_.is_traced()) {
        log_.writer().add_note(fmt::format("{} calls were made by threads that could not be traced", calls));
    }
    if (control.unmatched_region_ends != 0) {
        log_.warn("mpisample_region_end was called with a name that was not open on its thread, and ignored");
    }
    if (control.regions_without_token != 0) {
        log_.warn("some regions were too many or too deeply nested: their time is that of the region outside");
    }
}

}  // namespace mpisample::record::calls
