#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/file.hpp"
#include "channel/parts.hpp"
#include "record/plan.hpp"

namespace mpisample::record {

/// The wrapper's end of the shared memory, and the environment that leads the program to it.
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

    /// Blanks a part and gives its pages back. False if it cannot.
    bool blank(channel::Part part) const;

    /// Sends the memory's descriptor to the agents in containers that wait for it. The thread that has called prepare()
    /// gets a SIGIO for each. It never blocks.
    void serve_connections() const;

    /// Sleeps until an agent has a request, wake() is called or the time is up.
    void await_request(std::int64_t timeout_ns);
    void wake() const;

    /// Tells a thread what has become of its wish for an event.
    static void answer(channel::Slot& slot, channel::EventState state);

    /// Ours, with the agent in it.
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
