#pragma once

// What a sample file holds. docs/format.md gives the bytes.

#include <cstdint>
#include <string>
#include <vector>

#include "base/context.hpp"
#include "base/module.hpp"
#include "base/stack.hpp"

namespace mpisample::format {

/// Each kind of id counts up from 0 within one file, in the order of definition.
using ModuleId = std::uint32_t;
using ThreadId = std::uint32_t;
using StackId = std::uint32_t;
using RegionId = std::uint32_t;
using MetricId = std::uint32_t;

/// Defined in every file: the stack without frames, the outside of all regions, and the event that was sampled.
constexpr StackId empty_stack = 0;
constexpr RegionId no_region = 0;
constexpr MetricId sampled_event = 0;

struct Header {
    std::string run_id;  ///< The same in all files of a run.
    std::uint32_t rank = 0;
    std::uint32_t world_size = 0;  ///< 0 where the launcher does not say.
    std::string chosen_ranks;      ///< The text of --ranks; empty for all.
    std::string launcher;
    std::string job_id;
    std::string host;
    std::uint32_t pid = 0;
    std::vector<std::string> command;
    std::string engine;
    std::string event;
    bool event_is_time = true;
    std::uint64_t period = 0;        ///< What one count stands for: nanoseconds if event_is_time, else events.
    std::int64_t start_unix_ns = 0;  ///< All other times in the file are nanoseconds since this moment.
    std::string writer_version;
    std::uint32_t format_version = 0;  ///< Set by the reader.
};

/// What interrupts a thread for its samples.
enum class Trigger : std::uint8_t { perf_event = 0, cpu_timer = 1 };

/// A rate at which samples of time were really taken. Header::period is only the unit of their weights.
struct Rate {
    Trigger trigger = Trigger::perf_event;
    std::int64_t interval_ns = 0;  ///< Of CPU time.

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a defaulted comparison for a pointer.
    auto operator<=>(const Rate&) const = default;
};

using base::Context;
using base::ContextField;
using base::ContextKey;
using base::Module;
using base::ModuleKind;

/// One thread in one program image: exec starts a new Thread with the same tid.
struct Thread {
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::string program;       ///< The base name of the executable, which is the root frame of its stacks.
    std::uint32_t number = 0;  ///< 0 for the first thread of a process, then counting up in that process.
    std::int64_t start_ns = 0;
};

/// A caller's address is its return address less one, so every address can be looked up as it stands.
struct Frame {
    ModuleId module = 0;
    std::uint64_t address = 0;
};

enum class SampleKind : std::uint8_t {
    running = 0,    ///< On the CPU, in the innermost frame, which may be the kernel's.
    system = 1,     ///< In the kernel on behalf of this stack; with empty_stack, of the thread.
    blocked = 2,    ///< Asleep under this stack; with empty_stack, somewhere in the thread.
    preempted = 3,  ///< Ready to run but without a CPU. The stack is the last that was seen.
    lost = 4,       ///< CPU time or events that were not sampled. The stack is empty_stack.
    starting = 5,   ///< The wall time from exec until the agent starts. Its stack is the dynamic linker's entry.
    faulting = 6,   ///< In the kernel for a page fault. Before version 3 that is `system`.
};
constexpr std::size_t sample_kind_count = 7;

constexpr bool is_off_cpu(SampleKind kind) {
    return kind == SampleKind::blocked || kind == SampleKind::preempted;
}

enum class MetricKind : std::uint8_t {
    on_samples = 0,  ///< A counter, whose increases are the weights of samples of its own.
    level = 1,       ///< Of the rank at a moment, such as its resident memory.
    total = 2,       ///< Of the rank since its start, such as the bytes that it has written.
};

struct Metric {
    MetricKind kind = MetricKind::on_samples;
    std::string name;
    std::string unit;
};

/// A reading of a metric of kind `level` or `total`.
struct MetricValue {
    MetricId metric = sampled_event;
    std::int64_t time_ns = 0;
    std::uint64_t value = 0;
};

/// `weight` periods that end at `time_ns`. One thread's samples are nearly, not strictly, in order of time.
struct Sample {
    std::int64_t time_ns = 0;
    ThreadId thread = 0;
    StackId stack = empty_stack;
    RegionId region = no_region;
    SampleKind kind = SampleKind::running;
    std::uint64_t weight = 1;
    MetricId metric = sampled_event;  ///< For any other, the weight is in that metric's unit and takes no time.
    std::uint32_t context = 0;        ///< Set by the reader: see Reader::context().
};

/// How the recording ended. A file without one is still being written, or its writer was killed.
struct Ending {
    std::int64_t time_ns = 0;
    int exit_code = -1;  ///< -1 if a signal ended the program, or if the recording ended first.
    int signal = 0;
};

}  // namespace mpisample::format
