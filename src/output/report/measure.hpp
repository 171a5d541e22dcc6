#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "format/records.hpp"
#include "output/table.hpp"

namespace mpisample::output {

/// What weights are shown as: seconds, or else numbers of the run's event.
class Measure {
public:
    explicit Measure(const format::Header& header)
        : is_time_(header.event_is_time),
          per_weight_(static_cast<double>(header.period) * (is_time_ ? 1e-9 : 1)),
          event_(header.event) {}

    bool is_time() const { return is_time_; }
    double operator()(std::uint64_t weight) const { return static_cast<double>(weight) * per_weight_; }

    /// `time`, or the event's name.
    std::string noun() const { return is_time_ ? "time" : event_; }

    /// A JSON key that says its unit: `self_s` or `self_events`.
    std::string key(const std::string& stem) const { return stem + (is_time_ ? "_s" : "_events"); }

    Column column(const std::string& stem, std::string heading) const {
        return {key(stem), std::move(heading), kind()};
    }
    Column change_column(const std::string& stem, std::string heading) const {
        return {key(stem), std::move(heading), is_time_ ? ColumnKind::seconds_change : ColumnKind::count_change};
    }

    std::string text(double amount) const { return format_cell(amount, kind()) + (is_time_ ? "" : " " + event_); }

private:
    ColumnKind kind() const { return is_time_ ? ColumnKind::seconds : ColumnKind::count; }

    bool is_time_;
    double per_weight_;
    std::string event_;
};

/// 0 if `whole` is 0.
inline double share_of(std::uint64_t part, std::uint64_t whole) {
    return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace mpisample::output
