#pragma once

// How a source of other records than samples, such as the tracer, takes part in a rank's recording.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/stack.hpp"
#include "format/writer.hpp"

namespace mpisample::record {

/// What an extension may ask of the recording, from within its own functions.
class Recording {
public:
    virtual ~Recording() = default;

    virtual format::Writer& writer() = 0;

    /// The file's terms for what agent::thread_serial() and agent::locate() gave.
    virtual std::optional<format::ThreadId> agent_thread(std::uint32_t serial) = 0;
    virtual format::Frame agent_frame(base::PackedFrame frame) = 0;

    /// The file's time for a reading of CLOCK_MONOTONIC.
    virtual std::int64_t file_time(std::int64_t monotonic_ns) const = 0;

    /// True once --max-size is reached or while the disk is stalled: count timeline entries and leave them out.
    virtual bool is_full() const = 0;

    /// Says that about this much was added to the writer, so that --max-size is noticed in time.
    virtual void spend(std::uint64_t bytes) = 0;

    /// Tells the user on standard error, once for the whole run, and keeps the text as a note in the file.
    virtual void warn(const std::string& text) = 0;
};

class Extension {
public:
    virtual ~Extension() = default;

    /// Variables for the program's environment. Their names begin with agent::setting_prefix.
    virtual std::vector<std::pair<std::string, std::string>> environment() const = 0;

    /// The file name of the library to preload, where it is not the plain agent.
    virtual std::optional<std::string> agent_library() const = 0;

    /// Called about every 10 ms. Returning true asks for the next call within a millisecond.
    virtual bool poll(Recording& recording) = 0;

    /// Called before each flush, about once a second, and with `last` once the program has ended.
    virtual void flush(Recording& recording, bool last) = 0;

    /// The file's region for a token that was given to agent::set_region().
    virtual format::RegionId region(Recording& recording, std::uint32_t token) = 0;
};

}  // namespace mpisample::record
