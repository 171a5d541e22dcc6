#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/file.hpp"
#include "channel/parts.hpp"
#include "record/plan.hpp"

namespace mpisample::record {

/// The wrapper's end of the shared memory (see channel/layout.hpp), and the environment by which the agent finds it.
class AgentChannel {
public:
    /// Both throw base::Error.
    AgentChannel();
    void prepare(const Plan& plan, const std::string& library_name,
                 const std::vector<std::pair<std::string, std::string>>& further_settings);

    channel::Channel& shared() const { return *reinterpret_cast<channel::Channel*>(memory_.bytes().data()); }
    channel::QueueMemory& queue(std::uint32_t slot) const {
        return reinterpret_cast<channel::QueueMemory*>(&shared() + 1)[slot];
    }
    std::uint32_t slot_count() const { return slot_count_; }

    /// Empty if `ulimit -f` or `ulimit -v` leaves no space for it.
    base::Mapping map(channel::Part part) const;

    /// Zeroes a part and frees its pages. Returns false on failure.
    bool blank(channel::Part part) const;

    /// Sends the memory's descriptor to each agent that has connected to the socket, as those in containers do. The
    /// thread that called prepare() gets a SIGIO for each connection. It never blocks.
    void serve_connections() const;

    /// Sleeps until an agent has a request, wake() is called or the time is up.
    void await_request(std::int64_t timeout_ns);
    void wake() const;

    /// Answers a thread's request for a perf event, and wakes the thread if it is waiting.
    static void answer(channel::Slot& slot, channel::EventState state);

    /// The wrapper's own environment, plus the variables that preload the agent.
    char* const* environment() const { return environment_.data(); }

private:
    std::string open_socket();
    std::string preloadable_path(const std::string& library_name);

    std::uint32_t slot_count_ = channel::max_slots;
    std::uint64_t file_size_ = 0;
    std::uint32_t requests_seen_ = 0;
    base::Descriptor file_, library_, socket_;
    base::Mapping memory_;
    std::vector<std::string> settings_;
    std::vector<char*> environment_;
};

}  // namespace mpisample::record
