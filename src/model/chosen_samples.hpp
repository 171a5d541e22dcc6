#pragma once

#include <functional>
#include <span>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::model {

/// The samples of one file that a Selection takes, rescaled to the run's sampling period, with the file's own stack
/// ids. A weight depends only on this file and that period, so the results of separate --shard tasks add up exactly.
/// Rescaling may leave a weight of 0.
class ChosenSamples {
public:
    /// `bytes` is a copy of the file to read instead of it, or is empty.
    ChosenSamples(const RunFile& file, base::Bytes bytes, const Run& run, const Selection& selection);

    format::Reader& reader() { return reader_; }

    /// `principal` is Principals::threads. The visitor may modify the batch that it is given.
    void read_counts(const std::vector<bool>& principal, const std::function<void(std::span<Count>)>& visit);
    void read_timeline(const std::vector<bool>& principal, const std::function<void(std::span<TimedCount>)>& visit);

    /// As read_counts(), for this counter in place of the chosen metric.
    void read_counter(std::string_view name, const std::vector<bool>& principal,
                      const std::function<void(std::span<Count>)>& visit);

    /// While `read` runs, this counter is the chosen metric.
    void with_counter(std::string_view name, const std::function<void()>& read);

private:
    void choose_counter(std::string_view name);
    template <typename Entry>
    bool is_chosen(const Entry& entry) const;
    template <typename Entry>
    void describe(const Entry& entry, const std::vector<bool>& principal, Count& count) const;
    bool clip_to_range(TimedCount& count) const;

    const Selection& selection_;
    std::uint64_t run_period_;
    std::int64_t start_ns_;
    format::Reader reader_;
    const format::Contents& contents_;
    std::vector<std::uint8_t> chosen_regions_, chosen_threads_;
    format::MetricId metric_ = format::sampled_event;
    std::uint64_t period_ = contents_.header.period;  ///< Both are those of the chosen metric.
    bool is_time_ = contents_.header.event_is_time;
};

}  // namespace mpisample::model
