#include "model/workers.hpp"

#include <map>

#include "base/text.hpp"
#include "format/metric_names.hpp"
#include "format/trace_layout.hpp"

namespace mpisample::model {

std::vector<WorkerShare> find_workers(format::Reader& reader) {
    const format::Contents& contents = reader.contents();
    if (reader.has_extension(format::trace_record::timeline)) return {};
    std::map<std::uint32_t, WorkerShare> by_rank;
    std::map<std::uint32_t, std::uint32_t> rank_of_process;
    for (const format::MetricValue& value : contents.metric_values) {
        const std::string_view name = contents.metrics[value.metric].name;
        if (!name.starts_with(format::names::worker)) continue;
        const auto numbers = base::split(name.substr(format::names::worker.size()), '/');
        const std::uint32_t rank = base::parse_integer<std::uint32_t>(numbers.front()).value_or(0);
        by_rank[rank] = {rank, base::parse_integer<std::uint32_t>(numbers.back()).value_or(0)};
        rank_of_process[static_cast<std::uint32_t>(value.value)] = rank;
    }
    if (by_rank.empty()) return {};
    std::set<std::uint32_t> guests;
    for (const format::Thread& thread : contents.threads) {
        const auto found = rank_of_process.find(thread.pid);
        (found != rank_of_process.end() ? by_rank[found->second].pids : guests).insert(thread.pid);
    }
    std::vector<WorkerShare> workers;
    for (auto& [rank, share] : by_rank) {
        if (!share.pids.empty()) workers.push_back(std::move(share));
    }
    if (!workers.empty()) workers.front().guests = std::move(guests);
    return workers;
}

}  // namespace mpisample::model
