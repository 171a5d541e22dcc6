// Makes a large run out of a real one, through the real writer. The recorded job is laid side by side with itself until
// it has the ranks, and repeated until it has the length. Messages stay within each copy, and collectives of
// MPI_COMM_WORLD span all. Of the calls, each rank keeps as many as one of so large a job would.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/clock.hpp"
#include "base/duty_cycle.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "format/mpi_counts.hpp"
#include "format/mpi_events.hpp"
#include "format/reader.hpp"
#include "format/writer.hpp"
#include "model/calls/tick_scale.hpp"
#include "model/parallel.hpp"
#include "model/run.hpp"
#include "output/output_file.hpp"

namespace {

using namespace mpisample;
namespace fs = std::filesystem;

namespace mpi = format::mpi;

struct Plan {
    fs::path folder;
    std::string run_id;
    std::uint32_t ranks = 0;
    std::int64_t duration_ns = 0;
    std::uint32_t recorded_ranks = 0;
    std::int64_t recorded_ns = 0;
    std::int64_t start_unix_ns = 0;
};

/// Times are on the run's clock, and those of a Turn in nanoseconds.
struct Recorded {
    struct Sample : format::Sample {
        std::vector<format::ContextField> fields;
    };
    struct Call {
        format::ThreadId thread = 0;
        format::CallPathId path = 0;
        std::int64_t begin_ns = 0, start_ns = 0, end_ns = 0;
        mpi::Payload payload;
    };

    format::Contents contents;
    std::vector<Sample> samples;  ///< In order of time.
    std::vector<format::CallPath> paths;
    std::vector<Call> calls;  ///< Of the thread that has made the first.
    std::map<format::ThreadId, format::MpiCounts> counts{};
    double ticks_per_ns = 1;
};

void load_calls(format::Reader& reader, std::int64_t start_ns, Recorded& recorded) {
    const format::TraceSummary summary = format::read_trace_summary(reader);
    if (summary.clock.size() < 2 || summary.paths.empty()) return;
    for (const auto& path : std::span(summary.paths).subspan(1))
        recorded.paths.push_back(path.value_or(format::CallPath()));
    recorded.counts = format::read_mpi_counts(reader, summary);
    const model::TickScale scale(summary.clock);
    format::read_trace_timelines(reader, summary, [&](format::ThreadId thread, const format::TimelineEntry& entry) {
        Recorded::Call call{thread,
                            entry.path,
                            0,
                            start_ns + scale.time_ns(entry.start_ticks),
                            start_ns + scale.time_ns(entry.end_ticks),
                            {}};
        mpi::Turn& turn = call.payload.turn;
        if (!mpi::decode(entry.payload, call.payload) || turn.ordinal == 0) return;
        if (!recorded.calls.empty() && recorded.calls.front().thread != thread) return;
        for (std::uint64_t* ticks :
             {&turn.stretch, &turn.skipped, &turn.longest_skipped, &turn.polled, &turn.since_first_poll})
            *ticks = scale.duration_ns(*ticks);
        const bool follows_last = !turn.has(mpi::Turn::follows_gap) && !recorded.calls.empty();
        call.begin_ns =
            follows_last ? recorded.calls.back().end_ns : call.start_ns - static_cast<std::int64_t>(turn.stretch);
        recorded.calls.push_back(std::move(call));
    });
    // A sample's class counts the recorded ticks.
    recorded.ticks_per_ns = 1e9 / static_cast<double>(scale.duration_ns(1'000'000'000));
}

Recorded load_recorded(const model::RunFile& file) {
    format::Reader reader(file.path, file.size);
    Recorded recorded{reader.contents(), {}, {}, {}};
    reader.read_timeline([&](std::span<const format::Sample> batch) {
        for (const format::Sample& sample : batch) {
            const format::Context context = reader.context(sample.context);
            recorded.samples.push_back({sample, {context.begin(), context.end()}});
            recorded.samples.back().time_ns += file.start_ns;
        }
    });
    std::ranges::stable_sort(recorded.samples, {}, &format::Sample::time_ns);
    if (recorded.samples.empty() || recorded.samples.front().time_ns == recorded.samples.back().time_ns) {
        throw base::Error(file.path + " is too short to be a model. Record a longer run.");
    }
    load_calls(reader, file.start_ns, recorded);
    return recorded;
}

/// Thins one rank's calls, and gives them its own partners.
class CallCopier {
public:
    CallCopier(const Recorded& recorded, const Plan& plan, std::uint32_t rank)
        : recorded_(recorded),
          plan_(plan),
          first_of_copy_(static_cast<std::int32_t>(rank - rank % plan.recorded_ranks)),
          windows_(base::DutyCycle::level_for(plan.ranks), base::ns_per_ms),
          events_(windows_),
          batch_(recorded.calls.empty() ? 0 : recorded.calls.front().thread) {}

    void copy_until(std::int64_t end_ns, format::Writer& writer) {
        for (const std::size_t size = recorded_.calls.size(); size > 0; ++next_) {
            const std::uint64_t round = next_ / size;
            const Recorded::Call& call = recorded_.calls[next_ % size];
            const std::int64_t shift_ns = static_cast<std::int64_t>(round) * plan_.recorded_ns;
            if (call.end_ns + shift_ns > end_ns) break;
            copy(call, round, shift_ns);
        }
        if (batch_.size() == 0) return;
        batch_.write(writer);
        format::add_clock_reading(writer, {ticks(end_ns), end_ns});
    }

private:
    std::uint64_t ticks(std::int64_t ns) const {
        return static_cast<std::uint64_t>(static_cast<double>(ns) * recorded_.ticks_per_ns);
    }

    void copy(const Recorded::Call& call, std::uint64_t round, std::int64_t shift_ns) {
        using Choice = base::DutyCycle::Choice;
        mpi::Turn turn = call.payload.turn;
        const auto now_ns = static_cast<std::uint64_t>(call.end_ns + shift_ns);
        const auto length_ns = static_cast<std::uint64_t>(call.end_ns - call.begin_ns);
        const auto wall_ns = [=] { return now_ns; };
        const bool in_window = turn.has(mpi::Turn::in_window) && windows_.choose(now_ns, 0, wall_ns) == Choice::window;
        const bool is_event = events_.choose(now_ns, length_ns, wall_ns) == Choice::event;
        for (const mpi::Event& event : call.payload.events) windows_.note_number(event.number);
        gap_.flags |= turn.flags & mpi::Turn::follows_gap;
        gap_.skipped += turn.skipped;
        gap_.longest_skipped = std::max(gap_.longest_skipped, turn.longest_skipped);
        if (!in_window && !is_event && !turn.has(mpi::Turn::starts_mpi) && !turn.has(mpi::Turn::ends_mpi)) {
            gap_.flags |= mpi::Turn::follows_gap;
            gap_.skipped += turn.polled + static_cast<std::uint64_t>(call.end_ns - call.start_ns);
            gap_.longest_skipped = std::max(gap_.longest_skipped, length_ns);
            return;
        }
        turn = {static_cast<std::uint8_t>((turn.flags & (in_window ? 0xff : ~mpi::Turn::in_window)) | gap_.flags),
                ++kept_,
                static_cast<std::uint64_t>(call.start_ns - call.begin_ns),
                gap_.skipped,
                gap_.longest_skipped,
                turn.polled,
                turn.since_first_poll};
        gap_ = {};
        for (std::uint64_t* time :
             {&turn.stretch, &turn.skipped, &turn.longest_skipped, &turn.polled, &turn.since_first_poll})
            *time = ticks(static_cast<std::int64_t>(*time));
        bytes_.resize((call.payload.events.size() + 1) * mpi::max_encoded_size);
        std::size_t size = mpi::encode(turn, bytes_.data());
        for (const mpi::Event& event : call.payload.events) {
            // Decoding has added this one.
            if (event.kind == mpi::Kind::completed && event.has(mpi::flag::finished)) continue;
            size += mpi::encode(own_event(event, round), bytes_.data() + size);
        }
        const std::uint64_t start = ticks(call.start_ns + shift_ns), end = ticks(call.end_ns + shift_ns);
        batch_.add({call.path, 0, start, end, 1, end - start, true, false, {bytes_.data(), size}});
    }

    mpi::Event own_event(mpi::Event event, std::uint64_t round) const {
        const bool spans_all = event.members != 0 && event.communicator == mpi::world;
        if (spans_all) event.members = plan_.ranks;
        if (event.communicator != mpi::world) event.communicator += first_of_copy_;
        if (event.peer >= 0 && !spans_all) event.peer += first_of_copy_;
        if (event.number != 0) event.number += round << 32;
        event.serial += round << 32;
        return event;
    }

    const Recorded& recorded_;
    const Plan& plan_;
    std::int32_t first_of_copy_;
    base::DutyCycle windows_, events_;
    format::TimelineBatch batch_;
    std::uint64_t next_ = 0, kept_ = 0;
    mpi::Turn gap_;
    std::vector<std::uint8_t> bytes_;
};

class RankCopy {
public:
    RankCopy(const Recorded& recorded, const Plan& plan, std::uint32_t rank)
        : recorded_(recorded),
          plan_(plan),
          first_of_copy_(rank - rank % plan.recorded_ranks),
          calls_(recorded, plan, rank),
          random_(rank + 1),
          writer_(header_for(recorded, plan, rank)),
          stacks_(recorded.contents.stacks.size()) {
        constexpr std::uint64_t page = 4096;
        for (format::Module module : recorded.contents.modules) {
            if (module.kind == format::ModuleKind::file && module.load_bias != 0)
                module.load_bias += page * below(1 << 20);
            writer_.add_module(module);
        }
        for (const format::Thread& thread : recorded.contents.threads) writer_.add_thread(thread);
        for (const format::Metric& metric : std::span(recorded.contents.metrics).subspan(1)) writer_.add_metric(metric);
        for (const format::Region& region : std::span(recorded.contents.regions).subspan(1))
            writer_.add_region(region.parent, region.name);
        format::add_call_paths(writer_, 1, recorded.paths);
        if (!recorded.calls.empty()) format::add_clock_reading(writer_, {0, 0});
    }

    /// Flushes as the recorder does, every half to whole second.
    void write(std::int64_t duration_ns, output::OutputFile& file) {
        constexpr std::int64_t half_second = base::ns_per_second / 2;
        const auto append = [&](const std::vector<std::uint8_t>& bytes) {
            file.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
        };
        for (std::int64_t now_ns = 0; now_ns < duration_ns;) {
            append(writer_.flush(now_ns));
            now_ns = std::min(duration_ns, now_ns + half_second + below(half_second));
            copy_samples_until(now_ns);
            calls_.copy_until(now_ns, writer_);
        }
        copy_counts();
        append(writer_.finish({duration_ns, 0, 0}));
    }

private:
    static format::Header header_for(const Recorded& recorded, const Plan& plan, std::uint32_t rank) {
        constexpr std::uint32_t ranks_per_host = 128;
        format::Header header = recorded.contents.header;
        header.run_id = plan.run_id;
        header.rank = rank;
        header.world_size = plan.ranks;
        header.start_unix_ns = plan.start_unix_ns;
        header.chosen_ranks.clear();
        header.host = fmt::format("n{}", rank / ranks_per_host);
        return header;
    }

    std::int64_t below(std::int64_t bound) {
        return std::uniform_int_distribution<std::int64_t>(0, bound - 1)(random_);
    }

    void copy_samples_until(std::int64_t end_ns) {
        for (const std::size_t size = recorded_.samples.size();; ++next_) {
            const auto round = static_cast<std::int64_t>(next_ / size);
            const Recorded::Sample& recorded = recorded_.samples[next_ % size];
            format::Sample sample = recorded;
            sample.time_ns += round * plan_.recorded_ns;
            if (sample.time_ns > end_ns) return;
            sample.stack = own_stack(sample.stack);
            fields_ = recorded.fields;
            for (format::ContextField& field : fields_)
                field.value += field.key == format::ContextKey::turn ? round << 32 : 0;
            writer_.add_sample(sample, fields_);
        }
    }

    /// They stay those of the recorded length.
    void copy_counts() {
        for (auto [thread, counts] : recorded_.counts) {
            for (const auto& [peer, tallies] : std::exchange(counts.peers, {}))
                counts.peers[{peer.first + first_of_copy_, peer.is_block}] = tallies;
            format::add_mpi_counts(writer_, counts);
        }
    }

    format::StackId own_stack(format::StackId id) {
        const format::StackNode& node = recorded_.contents.stacks[id];
        if (node.is_root()) return writer_.truncated_root(node.truncation);
        if (stacks_[id] == format::empty_stack)
            stacks_[id] = writer_.extend_stack(own_stack(node.caller), {node.module, node.address});
        return stacks_[id];
    }

    const Recorded& recorded_;
    const Plan& plan_;
    std::uint32_t first_of_copy_;
    CallCopier calls_;
    std::uint64_t next_ = 0;
    std::vector<format::ContextField> fields_;
    std::mt19937_64 random_;
    format::Writer writer_;
    std::vector<format::StackId> stacks_;
};

void multiply(const std::string& source, Plan plan) {
    constexpr std::uint32_t ranks_per_folder = 1000;
    const model::Run run = model::find_run({source}, {});
    std::vector<Recorded> sources(run.files.size());
    std::transform(run.files.begin(), run.files.end(), sources.begin(), load_recorded);
    plan.start_unix_ns = run.start_unix_ns;
    plan.recorded_ranks = static_cast<std::uint32_t>(sources.size());
    for (std::size_t index = 0; index < sources.size(); ++index)
        plan.recorded_ns = std::max(plan.recorded_ns, run.files[index].start_ns + sources[index].contents.last_time_ns);

    if (!fs::create_directories(plan.folder)) throw base::Error(plan.folder.native() + " is there already.");
    if (const fs::path binaries = fs::path(run.folders.front()) / "binaries"; fs::exists(binaries)) {
        fs::copy(binaries, plan.folder / "binaries", fs::copy_options::recursive);
    }
    model::for_each_index(plan.ranks, 0, "writing ranks", [&](std::size_t rank, unsigned) {
        const fs::path group = plan.folder / fmt::format("ranks-{}", rank - rank % ranks_per_folder);
        fs::create_directory(group);
        output::OutputFile file(group / fmt::format("rank-{}.mps", rank));
        RankCopy(sources[rank % sources.size()], plan, static_cast<std::uint32_t>(rank)).write(plan.duration_ns, file);
        file.commit();
    });
}

}  // namespace

int main(int argc, char** argv) {
    const auto ranks = argc == 5 ? base::parse_integer<std::uint32_t>(argv[2]) : std::nullopt;
    if (!ranks) {
        base::tell("usage: multiply_run RECORDED_FOLDER RANKS SECONDS NEW_FOLDER");
        return 2;
    }
    try {
        const std::string run_id = fmt::format("generated-{}", *ranks);
        multiply(argv[1], {fs::path(argv[4]) / run_id, run_id, *ranks, base::parse_duration(argv[3], "SECONDS")});
        return 0;
    } catch (const std::exception& error) {
        base::tell(error.what());
        return 1;
    }
}
