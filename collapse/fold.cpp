#include "fold.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "analysis/findings/findings.hpp"
#include "analysis/waiting/blame.hpp"
#include "base/error.hpp"
#include "diagnostics.hpp"
#include "output/folded.hpp"

namespace mpisample::collapse {
namespace {

using model::Count;

void add_up_equal_lines(std::vector<Line>& lines) {
    const auto key = [](const Line& line) { return std::pair(line.stack, line.kind); };
    std::sort(lines.begin(), lines.end(), [&](const Line& a, const Line& b) { return key(a) < key(b); });
    std::size_t kept = 0;
    for (const Line& line : lines) {
        if (kept != 0 && key(lines[kept - 1]) == key(line)) {
            lines[kept - 1].weight += line.weight;
        } else {
            lines[kept++] = line;
        }
    }
    lines.resize(kept);
}

/// Merges equal lines before it lets the vector grow, so that memory is proportional to the number of distinct lines.
void append_lines(std::vector<Line>& lines, const std::vector<Line>& more) {
    if (!lines.empty() && lines.size() + more.size() > lines.capacity()) {
        add_up_equal_lines(lines);
        lines.reserve(2 * (lines.size() + more.size()));
    }
    lines.insert(lines.end(), more.begin(), more.end());
}

std::string root_frames(const std::vector<Root>& roots, const model::Rank& rank, const format::Thread& thread) {
    std::string text;
    for (const Root root : roots) {
        switch (root) {
            case Root::rank: text += fmt::format("rank_{};", rank.rank); break;
            case Root::host: text += output::folded_name("host_" + rank.host) + ';'; break;
            case Root::thread: text += fmt::format("thread_{};", thread.number); break;
        }
    }
    return text;
}

analysis::Charges find_charges(const model::Profile& profile, const analysis::MpiStacks& mpi, const Options& options) {
    analysis::ReplayedRun run(profile, mpi);
    if (const double share = preempted_share(run.times); options.critical_path && share >= analysis::notable_share) {
        base::tell(
            fmt::format("ranks lacked a CPU for {:.0f}% of the time. The path divides that time among the functions as "
                        "they ran, and not as they were held up.",
                        100 * share));
    }
    if (options.critical_path) return analysis::charge_critical_path(run);
    analysis::Blame blame(run);
    if (const std::string warning = blame.warning(); !warning.empty()) base::tell(warning);
    tell_limits_of_blame(profile, blame);
    return std::move(blame.charges);
}

class Folder {
public:
    Folder(const model::Profile& profile, const Options& options, model::StackTree& tree)
        : profile_(profile), options_(options) {
        if (!options.charges() && options.view == analysis::View::expert) return;
        const analysis::MpiStacks& mpi = mpi_.emplace(profile);
        if (options.charges()) charges_ = find_charges(profile, mpi, options);
        view_.emplace(tree, mpi, options.view);
    }

    LineGroups fold() && {
        if (options_.roots.empty() && !charges_) {
            add("", profile_.counts);
        } else {
            profile_.for_each_rank(
                "folding ranks", [&](std::size_t index, model::RankReader& rank, unsigned) { add_rank(index, rank); });
        }
        if (hidden_ != 0) tell_outside_mpi(hidden_, hidden_ + shown_);
        return std::move(groups_);
    }

private:
    void add_rank(std::size_t index, model::RankReader& rank) {
        std::map<format::ThreadId, std::vector<Count>> by_thread;
        for (const Count& count : charges_ ? charges_->of_rank(index, rank).counts : rank.counts())
            by_thread[count.thread].push_back(count);
        for (const auto& [thread, counts] : by_thread) {
            add(root_frames(options_.roots, profile_.ranks[index], rank.contents().threads[thread]), counts);
        }
    }

    void add(const std::string& roots, const std::vector<Count>& counts) {
        std::vector<Line> lines;
        std::uint64_t shown = 0, hidden = 0;
        for (const Count& count : counts) {
            if (count.weight == 0 || (!charges_ && !options_.selection.counts(count.kind, count.main_thread))) continue;
            const std::optional<Count> visible = view_ ? view_->show(count) : count;
            if (visible) lines.push_back({visible->stack, visible->kind, visible->weight});
            (visible ? shown : hidden) += count.weight;
        }
        const std::lock_guard lock(mutex_);
        if (!lines.empty()) append_lines(groups_[roots], lines);
        shown_ += shown;
        hidden_ += hidden;
    }

    const model::Profile& profile_;
    const Options& options_;
    std::optional<analysis::MpiStacks> mpi_;
    std::optional<analysis::Charges> charges_;
    std::optional<analysis::StackView> view_;

    std::mutex mutex_;
    LineGroups groups_;
    std::uint64_t shown_ = 0;
    std::uint64_t hidden_ = 0;
};

}  // namespace

LineGroups fold(const model::Profile& profile, const Options& options, model::StackTree& tree) {
    return Folder(profile, options, tree).fold();
}

}  // namespace mpisample::collapse
