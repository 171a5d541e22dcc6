#include "record/calls/tracer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "channel/caveat.hpp"
#include "record/calls/collector.hpp"
#include "record/calls/rules.hpp"
#include "record/patching/patch_service.hpp"

namespace mpisample::tracer {
namespace {

// Calls that take longer, or lie further apart, are not polling, and too few to need folding.
constexpr std::int64_t longest_folded_call_ns = 100'000;
constexpr std::int64_t longest_folded_gap_ns = base::ns_per_ms;

constexpr std::pair<Caveat, const char*> caveat_warnings[] = {
    {Caveat::too_many_call_sites,
     "traced functions are called from too many places, so some calls are counted with no time; trace fewer functions"},
    {Caveat::foreign_caller,
     "calls from generated code, or from code without unwind tables, are counted with no time, because such code may "
     "walk its own stacks; the samples still show their time"},
    {Caveat::unseen_leap,
     "some traced calls were left by a switch of stacks or by an exception that could not be followed; their counts "
     "are exact, but their times and nesting may be wrong, so compare them with the samples"},
    {Caveat::missing_mpi_function,
     "the program called a function that its MPI lacks, and got an error; it found the name only because --trace-mpi "
     "defines it, so run without that option if the results differ"},
    {Caveat::other_namespace,
     "libraries in another namespace of the loader (dlmopen, LD_AUDIT) are not traced; open them with dlopen to trace "
     "them"},
};

class Tracer final : public record::Extension {
public:
    explicit Tracer(const Options& options)
        : options_(options),
          rules_(options),
          clock_(options.any()),
          budget_(options.max_size),
          memory_(TraceMemory::create()) {
        if (!memory_) return;
        collector_ = std::make_unique<Collector>(*memory_, clock_, budget_);
        set_up(memory_->control());
        if (rules_.patches_anything()) patcher_ = make_patch_service(rules_);
    }

    std::vector<std::pair<std::string, std::string>> environment() const override {
        auto variables = patcher_ ? patcher_->environment() : std::vector<std::pair<std::string, std::string>>{};
        if (memory_) variables.emplace_back(shared::setting_name, memory_->address());
        return variables;
    }

    std::optional<std::string> agent_library() const override {
        if (memory_ && rules_.traces_mpi_calls()) return "libmpisample-agent-mpi.so";
        if (patcher_) return "libmpisample-agent-patch.so";
        return std::nullopt;
    }

    bool poll(record::Recording& recording) override {
        if (!std::exchange(has_started_, true)) start(recording);
        if (!memory_) return false;
        set_phase();
        const bool patcher_hurries = patcher_ && patcher_->poll(recording);
        return collector_->poll(recording) || patcher_hurries;
    }

    void flush(record::Recording& recording, bool last) override {
        if (!std::exchange(has_started_, true)) start(recording);
        if (!memory_) return;
        if (last) memory_->control().phase.set(shared::Phase::closed);
        collector_->flush(recording, last);
        warn_of_cut(recording);
        if (patcher_) patcher_->flush(recording, last);
        if (last) warn_of_gaps(recording);
    }

    format::RegionId region(record::Recording& recording, std::uint32_t token) override {
        if (!memory_ || token == 0 || token > std::size(memory_->control().regions)) return format::no_region;
        // The entry comes first, so that a scribbled table cannot make a cycle.
        const auto [known, is_new] = regions_.try_emplace(token, format::no_region);
        if (!is_new) return known->second;
        const std::uint64_t entry = memory_->control().regions[token - 1];
        const format::RegionId outer = region(recording, entry >> 32);
        const std::string name = memory_->name_at(static_cast<std::uint32_t>(entry) - 1).text;
        return regions_[token] = recording.writer().add_region(outer, name);
    }

private:
    void set_up(shared::Control& control) {
        control.ticks_are_cycles = clock_.counts_cycles();
        control.limits = {clock_.ticks_in(options_.min_duration_ns), clock_.ticks_in(longest_folded_call_ns),
                          clock_.ticks_in(longest_folded_gap_ns),
                          options_.depth != 0 ? options_.depth : shared::max_depth};
        const std::string mpi_rules = rules_.mpi_call_rules();
        if (mpi_rules.size() >= sizeof control.mpi_rules) {
            throw base::UsageError(options_.config_file +
                                   ": the lines on MPI calls take more than 32 KB; use wildcards");
        }
        std::ranges::copy(mpi_rules, control.mpi_rules);
        set_phase();
    }

    void set_phase() {
        const std::int64_t since_delay = base::monotonic_ns() - clock_.first().monotonic_ns - options_.delay_ns;
        const bool inside = since_delay >= 0 && (options_.duration_ns == 0 || since_delay < options_.duration_ns);
        const shared::Phase phase = inside ? shared::Phase::recording : shared::Phase::outside_window;
        if (memory_->control().phase.get() != phase) memory_->control().phase.set(phase);
    }

    void start(record::Recording& recording) {
        for (const std::string& notice : rules_.notices()) recording.warn(notice);
        if (!options_.any()) return;
        if (memory_) return collector_->begin_trace(recording);
        recording.warn("nothing is traced, because the tracer's shared memory cannot be made; raise ulimit -f and -v");
    }

    void warn_of_cut(record::Recording& recording) {
        if (!budget_.has_cut() || std::exchange(has_warned_of_cut_, true)) return;
        recording.warn(
            "a rank's timeline has reached --trace-max-size and is cut there. Calls are still counted and timed, and "
            "sampling goes on. For more, raise it, as in --trace-max-size 4G or --trace-max-size unlimited");
    }

    void warn_of_gaps(record::Recording& recording) const {
        const shared::Control& control = memory_->control();
        if (patcher_) {
            for (const std::string& warning : rules_.unused_rule_warnings()) recording.warn(warning);
        }
        for (const auto& [caveat, warning] : caveat_warnings) {
            if ((control.caveats & static_cast<std::uint32_t>(caveat)) != 0) recording.warn(warning);
        }
        if (control.calls_without_slot != 0 || collector_->has_missed_thread()) {
            recording.warn(
                fmt::format("some threads are missing from the trace: each needs {} MB within ulimit -f and "
                            "ulimit -v, and at most {} can be traced at once",
                            (sizeof(shared::Slot) >> 20) + 1, shared::max_threads));
        }
        if (const std::uint64_t calls = control.calls_without_slot; calls != 0) {
            recording.writer().add_note(fmt::format("{} calls were made by threads that could not be traced", calls));
        }
        if (control.unmatched_region_ends != 0) {
            recording.warn("mpisample_region_end was called with a name that was not open on its thread, and ignored");
        }
        if (control.regions_without_token != 0) {
            recording.warn("some regions were too many or too deeply nested: their time is that of the region outside");
        }
    }

    Options options_;
    Rules rules_;
    TraceClock clock_;
    TimelineBudget budget_;
    std::unique_ptr<TraceMemory> memory_;
    std::unique_ptr<Collector> collector_;
    std::unique_ptr<record::Extension> patcher_;
    std::unordered_map<std::uint32_t, format::RegionId> regions_;
    bool has_started_ = false;
    bool has_warned_of_cut_ = false;
};

}  // namespace

std::unique_ptr<record::Extension> make_extension(const Options& options) {
    return std::make_unique<Tracer>(options);
}

}  // namespace mpisample::tracer
