#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "base/rank_list.hpp"
#include "format/records.hpp"
#include "symbols/symbolizer.hpp"

namespace CLI {
class App;
}

namespace mpisample::analysis {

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

/// Which samples to take, and how to name their frames.
struct Selection {
    std::string run_id;  ///< Empty for the newest run.
    base::RankList ranks;
    ThreadChoice threads = ThreadChoice::usual;
    TimeKind time = TimeKind::cpu;
    std::int64_t from_ns = std::numeric_limits<std::int64_t>::min();  ///< On the run's clock: see Run.
    std::int64_t to_ns = std::numeric_limits<std::int64_t>::max();
    std::string region;  ///< Empty for all samples.
    Shard shard;
    symbols::Options symbols;  ///< Its run_folders are filled in from the run.
    unsigned jobs = 0;         ///< Threads to work with; 0 for one on each CPU.

    bool has_window() const;

    /// Whether --time and --threads ask for time of this kind.
    bool counts(format::SampleKind kind, bool main_thread) const;
};

/// Adds --run, --ranks, --threads, --time, --from, --to, --region, --lines, --no-inline, --debug-dir, --sysroot and
/// -j. `selection` has to outlive the parse, which throws base::UsageError as well as CLI11's errors.
void add_selection_options(CLI::App& app, Selection& selection);

}  // namespace mpisample::analysis
