#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "base/rank_list.hpp"
#include "format/records.hpp"
#include "symbols/symbolizer.hpp"

namespace mpisample::model {

enum class TimeKind : std::uint8_t { cpu, wall };

enum class ThreadChoice : std::uint8_t {
    usual,  ///< The CPU time of every thread, and with TimeKind::wall the other time of main threads.
    main,
    all,
};

/// One of `count` tasks that share the ranks of a run.
struct Shard {
    std::uint32_t index = 0;
    std::uint32_t count = 1;
};

/// Which samples, calls and metrics to take, and how to name their frames.
struct Selection {
    std::string run_id;  ///< Empty for the newest run.
    base::RankList ranks;
    ThreadChoice threads = ThreadChoice::usual;
    TimeKind time = TimeKind::cpu;
    std::int64_t from_ns = std::numeric_limits<std::int64_t>::min();  ///< On the run's clock: see Run.
    std::int64_t to_ns = std::numeric_limits<std::int64_t>::max();
    std::string region;    ///< Empty for all samples.
    std::string metric;    ///< The counter whose samples to take; empty for the event that was sampled.
    std::string function;  ///< A name or glob: only its traced calls and those inside them. Samples ignore it.
    Shard shard;
    symbols::Options symbols;  ///< Its run_folders are filled in from the run.
    unsigned jobs = 0;         ///< Threads to work with; 0 for one on each CPU.

    bool has_time_range() const {
        return from_ns != std::numeric_limits<std::int64_t>::min() || to_ns != std::numeric_limits<std::int64_t>::max();
    }

    bool is_whole_run() const { return !has_time_range() && region.empty(); }

    /// The time between --from and --to includes its start and not its end, so that adjacent ranges add up to the
    /// whole.
    bool overlaps(std::int64_t begin_ns, std::int64_t end_ns) const { return end_ns >= from_ns && begin_ns < to_ns; }
    bool contains(std::int64_t time_ns) const { return overlaps(time_ns, time_ns); }
    std::int64_t clamp(std::int64_t time_ns) const { return std::clamp(time_ns, from_ns, to_ns); }

    bool takes(const format::Thread& thread) const { return threads != ThreadChoice::main || thread.number == 0; }

    /// Whether --time and --threads ask for time of this kind.
    bool counts(format::SampleKind kind, bool main_thread) const {
        if (threads == ThreadChoice::main && !main_thread) return false;
        return !is_off_cpu(kind) || (time == TimeKind::wall && (main_thread || threads == ThreadChoice::all));
    }
};

}  // namespace mpisample::model
