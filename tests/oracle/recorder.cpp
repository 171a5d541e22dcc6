#include "recorder.hpp"

#include <fmt/format.h>

#include <cmath>
#include <fstream>

#include "format/writer.hpp"
#include "record/sampling/rate.hpp"

namespace mpisample::oracle {
namespace {

namespace mpi = format::mpi;
using Activity = format::Standstill::Activity;

constexpr std::int64_t period_ns = 1'000'000;
constexpr std::uint64_t ticks_per_ns = 2, first_tick = 1'000'000;
constexpr double shortest_standstill_ns = 5e8;

}  // namespace

Recorder::Recorder(const Job& job, std::uint32_t rank, double until_ns)
    : job_(job),
      rank_(rank),
      until_ns_(until_ns),
      rate_(1 + 4e-5 * (hashed_share({job.seed, rank / job.ranks_per_host, 1}) - 0.5)),
      next_sample_ns_(period_ns * hashed_share({job.seed, rank, 2})),
      meter_(base::DutyCycle::level_for(job.ranks), ticks_per_ns * 1'000'000) {}

std::uint64_t Recorder::ticks(double time_ns) const {
    return first_tick + static_cast<std::uint64_t>(time_ns * rate_ * ticks_per_ns);
}

std::int64_t Recorder::unix_ns() const {
    const double offset = job_.skew_ns * (2 * hashed_share({job_.seed, rank_ / job_.ranks_per_host, 3}) - 1);
    return 1'700'000'000'000'000'000 + static_cast<std::int64_t>(1e12 * hashed_share({job_.seed, 4}) + offset);
}

void Recorder::sample(std::uint32_t code, double until_ns) {
    now_ns_ = until_ns;
    while (next_sample_ns_ < std::min(until_ns, until_ns_)) {
        const auto weight = static_cast<std::uint32_t>(std::llround((next_sample_ns_ - sampled_ns_) / period_ns));
        sampled_ns_ += static_cast<double>(weight) * period_ns;
        const bool in_call = code >= function_count;
        samples_.push_back({std::llround(next_sample_ns_ * rate_), code, weight,
                            turn_ != 0 ? 2 * turn_ + (in_call ? 1 : 0) : 0, previous_class_});
        was_seen_ = true;
        // An interrupt comes a few microseconds late.
        next_sample_ns_ += static_cast<double>(
                               record::automatic_interval_ns(record::automatic_stride(std::llround(next_sample_ns_)))) +
                           5e3 * hashed_share({job_.seed, rank_, samples_.size()});
    }
}

void Recorder::work(Function function, double until_ns) {
    sample(function, until_ns);
}

void Recorder::number(mpi::Event& event) {
    using Sort = mpi::CounterKey::Sort;
    const mpi::CounterKey key =
        event.members != 0
            ? mpi::CounterKey{event.communicator, static_cast<std::int32_t>(event.members), 0, Sort::collectives}
            : mpi::CounterKey{event.communicator, event.peer, mpi::tag_class(event),
                              event.kind == mpi::Kind::send ? Sort::sends : Sort::receives};
    meter_.note_number(event.number = ++counts_[key], last_uses_[key]);
}

void Recorder::note_standstill(Activity activity, double since_ns, double end_ns, std::uint32_t site,
                               std::span<const mpi::Event> pending) {
    if (std::min(end_ns, until_ns_) < since_ns + shortest_standstill_ns) return;
    standstills_.push_back(
        {0, activity, ticks(last_turn_ns_), ticks(since_ns), site, {pending.begin(), pending.end()}});
    standstills_.back().has_counts = true;
    standstills_.back().counts.assign(counts_.begin(), counts_.end());
}

void Recorder::end_stretch() {
    note_standstill(Activity::outside_mpi, last_turn_ns_, now_ns_, format::no_call_path, {});
}

void Recorder::call(std::string_view name, std::uint32_t site, double end_ns, std::span<const mpi::Event> pending,
                    std::span<const mpi::Event> events, std::uint8_t flags) {
    const auto place = static_cast<std::uint32_t>(std::ranges::find(sites_, std::pair(name, site)) - sites_.begin());
    if (place == sites_.size()) sites_.emplace_back(name, site);
    const double start_ns = now_ns_;
    turn_ = std::max(turn_, 1U);
    sample(function_count + place, end_ns);
    note_standstill(Activity::in_call, start_ns, end_ns, place + 1, pending);
    if (end_ns > until_ns_) return;

    mpi::Turn turn;
    const auto wall_ns = [&] { return unix_ns() + std::llround(end_ns * rate_); };
    if (meter_.finish(ticks(start_ns), ticks(end_ns), flags != 0, wall_ns, turn)) {
        turn.flags |= flags;
        std::vector<std::uint8_t> payload((events.size() + 1) * mpi::max_encoded_size);
        std::size_t size = mpi::encode(turn, payload.data());
        for (const mpi::Event& event : events) size += mpi::encode(event, payload.data() + size);
        calls_.push_back({place, ticks(start_ns), ticks(end_ns), {payload.data(), payload.data() + size}});
    }
    last_turn_ns_ = end_ns;
    has_finalized_ = (flags & mpi::Turn::ends_mpi) != 0;
    if (standstills_.empty() || standstills_.back().activity != Activity::moved_on || has_finalized_) {
        standstills_.push_back({0, Activity::moved_on, ticks(end_ns), ticks(end_ns)});
        standstills_.back().has_finalized = has_finalized_;
    }
    if (!std::exchange(was_seen_, false)) return;
    previous_class_ = mpi::turn_class(mpi::site_key(site), meter_.last_stretch());
    ++turn_;
}

void Recorder::write(const std::string& path) const {
    format::Header header;
    header.run_id = "job";
    header.rank = rank_;
    header.world_size = job_.ranks;
    header.host = fmt::format("n{}", rank_ / job_.ranks_per_host);
    header.period = period_ns;
    header.start_unix_ns = unix_ns();
    format::Writer writer(header);
    writer.add_thread({1, 1, "job", 0, 0});
    const auto frame = [&](std::string_view name) {
        return format::Frame{writer.add_module({format::ModuleKind::generated, "", "", "", 0, 0, std::string(name)}),
                             0};
    };
    const format::StackId in_main = writer.extend_stack(format::empty_stack, frame("main"));
    std::vector<format::StackId> stacks;
    std::vector<format::CallPath> paths;
    stacks.reserve(function_count + sites_.size());
    for (const std::string_view name : function_names) stacks.push_back(writer.extend_stack(in_main, frame(name)));
    stacks.resize(function_count);
    const format::ModuleId library =
        writer.add_module({format::ModuleKind::file, "/absent/libmpi.so.40", "bb", "", 0, 0});
    for (const auto& [name, site] : sites_) {
        stacks.push_back(writer.extend_stack(in_main, {library, site}));
        paths.push_back(
            {format::no_call_path, format::FunctionKind::counted_mpi, {}, std::string(name), format::Frame{0, site}});
    }
    for (const auto& [time_ns, code, weight, turn, previous_class] : samples_) {
        const std::array<format::ContextField, 2> context{
            {{format::ContextKey::turn, turn}, {format::ContextKey::previous_class, previous_class}}};
        writer.add_sample({time_ns, 0, stacks[code], format::no_region, format::SampleKind::running, weight},
                          turn != 0 ? format::Context(context) : format::Context());
    }

    const double end_ns = std::min(now_ns_, until_ns_);
    const std::int64_t own_end_ns = std::llround(end_ns * rate_);
    format::add_call_paths(writer, 1, paths);
    format::add_clock_reading(writer, {ticks(0), 0});
    format::add_clock_reading(writer, {ticks(end_ns), own_end_ns});
    format::TimelineBatch batch(0);
    for (const auto& [site, start_ticks, end_ticks, payload] : calls_)
        batch.add({site + 1, 0, start_ticks, end_ticks, 1, end_ticks - start_ticks, true, false, payload});
    batch.write(writer);
    for (const format::Standstill& still : standstills_) format::add_standstill(writer, still);
    const std::vector<std::uint8_t> bytes =
        has_finalized_ ? writer.finish({own_end_ns, 0, 0}) : writer.flush(own_end_ns);
    std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

}  // namespace mpisample::oracle
