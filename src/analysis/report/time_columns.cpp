#include "analysis/report/time_columns.hpp"

#include "format/metric_names.hpp"

namespace mpisample::analysis {
namespace {

/// A value holds until the next one, or until the rank ends.
std::vector<std::uint64_t> level_columns(const TimeColumns& time, const model::Rank& rank, model::RankReader& reader,
                                         std::string_view name) {
    std::vector<format::MetricValue> values = reader.metric_values(name);
    if (const auto before = reader.value_before_range(name); before && rank.end_ns > time.from_ns)
        values.insert(values.begin(), {.time_ns = time.from_ns, .value = *before});
    std::vector<std::uint64_t> levels(values.empty() ? 0 : time.count);
    for (std::size_t index = 0; index < values.size(); ++index) {
        const std::size_t last = time.at(index + 1 < values.size() ? values[index + 1].time_ns : rank.end_ns);
        for (std::size_t column = time.at(values[index].time_ns); column <= last; ++column)
            levels[column] = std::max(levels[column], values[index].value);
    }
    return levels;
}

std::vector<std::uint64_t> rise_columns(const TimeColumns& time, const model::Rank& rank, model::RankReader& reader,
                                        std::string_view name) {
    const std::vector<format::MetricValue> values = reader.metric_values(name);
    std::vector<std::uint64_t> rises(values.empty() ? 0 : time.count);
    std::uint64_t reached = reader.value_before_range(name).value_or(0);
    std::int64_t since_ns = std::max(rank.start_ns, time.from_ns);
    for (const format::MetricValue& value : values) {
        const std::size_t last = time.at(value.time_ns);
        std::uint64_t left = value.value - std::min(value.value, reached);
        for (std::size_t column = time.at(since_ns); column < last; ++column) {
            const std::int64_t edge_ns = time.edge(column + 1);
            const auto part =
                static_cast<std::uint64_t>(__int128_t{left} * (edge_ns - since_ns) / (value.time_ns - since_ns));
            rises[column] += part;
            left -= part;
            since_ns = edge_ns;
        }
        rises[last] += left;
        reached = std::max(reached, value.value);
        since_ns = value.time_ns;
    }
    return rises;
}

}  // namespace

TimeColumns::TimeColumns(const Profile& profile, std::size_t columns)
    : count(columns), period_ns(std::max<std::int64_t>(1, static_cast<std::int64_t>(profile.run.header.period))) {
    const model::TimeSpan span = time_span(profile);
    const auto parts = static_cast<std::int64_t>(columns);
    std::int64_t unit_ns = 1;
    while ((span.to_ns - span.from_ns) / parts / unit_ns >= 1000) unit_ns *= 10;
    from_ns = std::max(span.from_ns / unit_ns * unit_ns, std::min(span.from_ns, profile.selection.from_ns));
    end_ns = span.to_ns;
    width_ns = ((span.to_ns - from_ns) / parts / unit_ns + 1) * unit_ns;
}

TimeColumns TimeColumns::joined(std::size_t columns) const {
    TimeColumns wider = *this;
    wider.width_ns *= static_cast<std::int64_t>(count / columns);
    wider.count = columns;
    return wider;
}

MetricColumns TimeColumns::metrics(const model::Rank& rank, model::RankReader& reader) const {
    std::vector<std::uint64_t> resident = level_columns(*this, rank, reader, format::names::resident);
    // Files before version 3 record the peak only at their end, so its time means nothing.
    if (reader.contents().header.format_version >= 3 && !resident.empty()) {
        for (const format::MetricValue& peak : reader.metric_values(format::names::peak_resident))
            resident[at(peak.time_ns)] = std::max(resident[at(peak.time_ns)], peak.value);
    }
    return {std::move(resident), rise_columns(*this, rank, reader, format::names::read),
            rise_columns(*this, rank, reader, format::names::written)};
}

}  // namespace mpisample::analysis
