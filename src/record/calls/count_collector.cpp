#include "record/calls/count_collector.hpp"

#include <algorithm>
#include <atomic>

namespace mpisample::record::calls {
namespace {

/// Adds `now` - `before` to rows[key], and brings `before` up to date.
template <typename Field, typename Rows, typename Key>
void add_gain(const channel::shared::WatchedTallies<Field>& now, format::Tallies<Field>& before, Rows& rows,
              const Key& key) {
    format::Tallies<Field> gain{};
    for (std::size_t field = 0; field < gain.size(); ++field) gain[field] = now.values[field].get() - before[field];
    if (gain == format::Tallies<Field>{}) return;
    before += gain;
    rows[key] += gain;
}

}  // namespace

format::CallPathId CountCollector::chain_of(std::span<const base::PackedFrame> outermost_first) {
    format::CallPathId path = format::no_call_path;
    for (const base::PackedFrame frame : outermost_first)
        path = paths_.find_or_add({path, PathTable::caller, frame.bits()});
    return path;
}

/// The call path and size class of an entry in MpiCounts::sizes. The path is no_call_path if the entry is corrupt.
format::MpiCounts::SiteAndSize CountCollector::site_and_size(std::uint32_t size) {
    const channel::shared::SizeCounts& entry =
        counts_.sizes[std::min(size, channel::shared::MpiCounts::most_sizes - 1)];
    const std::uint32_t site = entry.site;
    return {site < site_paths_.size() ? site_paths_[site] : format::no_call_path,
            std::min(entry.size_class, format::no_size_class)};
}

void CountCollector::add_changed_probe(std::uint32_t index, format::MpiCounts& news) {
    const channel::shared::Probe& live = counts_.probes[index];
    const std::uint32_t version = live.version.get();
    if (version == probe_versions_[index] || version % 2 != 0) return;
    const channel::shared::Probe probe = live;
    std::atomic_thread_fence(std::memory_order_acquire);
    const auto key = site_and_size(probe.size);
    if (live.version.get() != version || key.first == format::no_call_path) return;
    probe_versions_[index] = version;
    const format::CallPathId passed =
        chain_of({probe.places, std::min(probe.place_count, channel::shared::Probe::most_places)});
    if (passed != format::no_call_path) news.probes[{key, index}] = passed;
}

format::MpiCounts CountCollector::take_news() {
    // Read each table's length after those of the tables that refer to it, so that every index seen is in range.
    probe_versions_.resize(std::min(counts_.last_probe.get(), channel::shared::MpiCounts::most_probes - 1) + 1);
    sizes_.resize(std::min(counts_.last_size.get(), channel::shared::MpiCounts::most_sizes - 1) + 1);
    peers_.resize(std::min(counts_.last_peer.get(), channel::shared::MpiCounts::most_peers - 1) + 1);
    while (site_paths_.size() <= std::min(counts_.last_site.get(), channel::shared::MpiCounts::most_sites - 1)) {
        const channel::shared::Site& site = counts_.sites[site_paths_.size()];
        std::vector<base::PackedFrame> further(
            site.callers + 1, site.callers + std::clamp(site.caller_count, 1U, channel::shared::Site::most_callers));
        std::ranges::reverse(further);
        site_paths_.push_back(paths_.find_or_add({chain_of(further), site.function, site.callers[0].bits()}));
    }

    format::MpiCounts news;
    news.uncounted = counts_.uncounted.get() - uncounted_;
    uncounted_ += news.uncounted;
    for (std::uint32_t size = 1; size < sizes_.size(); ++size) {
        const auto key = site_and_size(size);
        if (key.first != format::no_call_path) add_gain(counts_.sizes[size].tallies, sizes_[size], news.calls, key);
    }
    for (std::uint32_t peer = 1; peer < peers_.size(); ++peer)
        add_gain(counts_.peers[peer].tallies, peers_[peer], news.peers, counts_.peers[peer].range);
    for (std::uint32_t size_class = 0; size_class < format::size_classes; ++size_class)
        add_gain(counts_.sent_sizes[size_class], sent_sizes_[size_class], news.sent_sizes, size_class);
    for (std::uint32_t probe = 1; probe < probe_versions_.size(); ++probe) add_changed_probe(probe, news);
    return news;
}

}  // namespace mpisample::record::calls
