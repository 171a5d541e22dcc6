#pragma once

// Records a simulated rank as agent and wrapper would: with their TurnMeter, their sampling rate and their file.

#include <map>
#include <string>
#include <vector>

#include "format/standstills.hpp"
#include "format/turn_meter.hpp"
#include "job.hpp"

namespace mpisample::oracle {

/// Times are true ones, from the job's start. The file has those of the host's own clock.
class Recorder {
public:
    /// Nothing after `until_ns` reaches the file, which then has no ending.
    Recorder(const Job& job, std::uint32_t rank, double until_ns);

    void work(Function function, double until_ns);

    /// Gives the event its number, as the agent does when it is posted.
    void number(format::mpi::Event& event);

    /// A call from the last time that was recorded. It has waited for the `pending` events.
    void call(std::string_view name, std::uint32_t site, double end_ns, std::span<const format::mpi::Event> pending,
              std::span<const format::mpi::Event> events, std::uint8_t flags = 0);

    /// A stretch ends, and a call begins.
    void end_stretch();

    void write(const std::string& path) const;

private:
    struct Sample {
        std::int64_t time_ns;
        std::uint32_t code;  ///< A Function, or function_count plus a place in `sites_`.
        std::uint32_t weight, turn, previous_class;
    };
    struct KeptCall {
        std::uint32_t site;
        std::uint64_t start_ticks, end_ticks;
        std::vector<std::uint8_t> payload;
    };

    std::uint64_t ticks(double time_ns) const;
    std::int64_t unix_ns() const;
    void sample(std::uint32_t code, double until_ns);
    void note_standstill(format::Standstill::Activity activity, double since_ns, double end_ns, std::uint32_t site,
                         std::span<const format::mpi::Event> pending);

    const Job& job_;
    std::uint32_t rank_;
    double until_ns_, rate_;
    double now_ns_ = 0, last_turn_ns_ = 0, next_sample_ns_, sampled_ns_ = 0;
    format::mpi::TurnMeter meter_;
    std::uint32_t turn_ = 0, previous_class_ = 0;
    bool was_seen_ = false, has_finalized_ = false;
    std::map<format::mpi::CounterKey, std::uint64_t> counts_, last_uses_;
    std::vector<std::pair<std::string_view, std::uint32_t>> sites_;
    std::vector<Sample> samples_;
    std::vector<KeptCall> calls_;
    std::vector<format::Standstill> standstills_;
};

}  // namespace mpisample::oracle
