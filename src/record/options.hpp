#pragma once

#include <cstdint>
#include <string>

#include "elf/keep.hpp"
#include "record/calls/options.hpp"
#include "record/launch/child.hpp"

namespace mpisample::record {

enum class Engine { automatic, agent, ring };

constexpr std::uint32_t highest_frequency = 50'000;
constexpr std::uint64_t smallest_max_size = 4096;

struct Options {
    launch::Command command;
    std::string output = "mpisample.data";
    std::string event = "task-clock";
    std::uint32_t frequency = 0;  ///< 0 for `auto`.
    std::uint64_t period = 0;     ///< 0 to go by the frequency.
    bool force_rate = false;
    std::string counters;  ///< The events of --count, separated by commas.
    std::string ranks;
    Engine engine = Engine::automatic;
    bool no_partners = false;
    std::int64_t delay_ns = 0;
    std::int64_t duration_ns = 0;  ///< 0 is no limit.
    std::uint64_t max_size = 0;    ///< 0 is no limit.
    std::uint64_t keep_binaries = elf::default_keep_limit;
    std::string rank_variable;
    std::string run_name;
    calls::Options tracing;
    std::string version;
};

}  // namespace mpisample::record
