// Reads a rank's kept turns, and turns their MPI events into Operations.
//
// Each operation gets a key that its partners in other ranks compute too: a hash of the communicator, the two ranks,
// the tag class and the sequence number. The posting and the completion of a nonblocking operation are separate events,
// and are joined by the request's serial number.
//
// If there are more turns than the caller can hold, they are thinned by running the agent's base::DutyCycle over them
// again, at a higher level. Keeping every n-th turn would not do: the ranks have to keep the same parts of the run, or
// calls lose their partners.

#include "model/calls/read_turns.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/clock.hpp"
#include "base/numbering.hpp"
#include "base/pair_table.hpp"
#include "format/turn_meter.hpp"
#include "model/calls/read_counts.hpp"
#include "model/calls/tick_scale.hpp"

namespace mpisample::model {
namespace {

namespace mpi = format::mpi;
using Role = Operation::Role;

constexpr std::uint64_t largest_small_bytes = 1 << 10, least_large_bytes = (64 << 10) + 1;

/// The finaliser of SplitMix64 over each part in turn.
std::uint64_t key_of_parts(std::initializer_list<std::uint64_t> parts) {
    std::uint64_t key = 0;
    for (const std::uint64_t part : parts) {
        key = (key ^ part) + 0x9e3779b97f4a7c15;
        key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9;
        key = (key ^ key >> 27) * 0x94d049bb133111eb;
        key ^= key >> 31;
    }
    return key | 1;
}

/// What one call shows of an operation: its posting, its completion or, if it is blocking, both.
struct Sighting {
    Operation operation;
    std::uint64_t request = 0;  ///< Links a posting to its completion. 0 for a blocking operation.
    std::uint64_t number = 0;   ///< The sequence number, if this is a posting. Thinning needs it.
};

/// A thread's turns while they are being read. The operations refer to them by their index in `turns`.
struct GrowingThread {
    std::vector<RecordedTurn> turns;
    std::vector<Sighting> sightings;
    std::uint64_t ordinal = 0, last_end_ticks = 0;
    std::uint64_t program = 0;  ///< Which of the rank's MPI programs it belongs to.
};

std::uint32_t turn_of(const Sighting& sighting) {
    return std::min(sighting.operation.posted_in, sighting.operation.ended_in);
}

/// Drops the turns that a base::DutyCycle of this level would have skipped, and adds their time to the gaps.
void thin(GrowingThread& thread, int level, std::int64_t unix_ns) {
    using Choice = base::DutyCycle::Choice;
    constexpr std::uint8_t of_gap = mpi::Turn::follows_gap | mpi::Turn::follows_pause;
    base::DutyCycle cycle(level, base::ns_per_ms);
    RecordedTurn gap;
    std::uint32_t kept = 0;
    auto kept_end = thread.sightings.begin(), next = kept_end;
    for (std::uint32_t index = 0; index < thread.turns.size(); ++index) {
        RecordedTurn turn = thread.turns[index];
        const auto wall_ns = static_cast<std::uint64_t>(unix_ns + turn.end_ns);
        const Choice choice = cycle.choose(wall_ns, turn.end_ns - turn.begin_ns, [=] { return wall_ns; });
        const bool stays = choice != Choice::skip || turn.has(mpi::Turn::starts_mpi) || turn.has(mpi::Turn::ends_mpi) ||
                           index + 1 == thread.turns.size();
        for (; next != thread.sightings.end() && turn_of(*next) == index; ++next) {
            cycle.note_number(next->number);
            if (!stays) continue;
            Operation& operation = (*kept_end++ = *next).operation;
            for (std::uint32_t* place : {&operation.posted_in, &operation.ended_in})
                *place = *place == index ? kept : *place;
        }
        turn.flags |= gap.flags & of_gap;
        turn.skipped_ns += gap.skipped_ns;
        turn.longest_skipped_ns = std::max(turn.longest_skipped_ns, gap.longest_skipped_ns);
        if (choice != Choice::window) turn.flags &= ~mpi::Turn::in_window;
        gap = {};
        if (stays) {
            thread.turns[kept++] = turn;
        } else {
            gap.flags = turn.flags | mpi::Turn::follows_gap;
            gap.skipped_ns = turn.skipped_ns + turn.polled_ns + (turn.end_ns - turn.call_ns);
            gap.longest_skipped_ns = std::max(turn.longest_skipped_ns, turn.end_ns - turn.begin_ns);
        }
    }
    thread.turns.resize(kept);
    thread.sightings.erase(kept_end, thread.sightings.end());
}

std::vector<Standstill> named_standstills(format::Reader& reader, const RunFile& file,
                                          const format::TraceSummary& summary, const TickScale& scale) {
    std::vector<Standstill> all;
    format::read_standstills(reader, [&](const format::Standstill& still) {
        const std::int64_t since_ns = file.start_ns + scale.time_ns(still.since_ticks);
        const std::int64_t last_turn_ns =
            still.last_turn_ticks != 0 ? file.start_ns + scale.time_ns(still.last_turn_ticks) : since_ns;
        const auto& path = summary.defines(still.path) ? summary.paths[still.path] : std::nullopt;
        all.push_back({still.thread, still.activity, last_turn_ns, since_ns, path ? path->name : "", still});
    });
    return all;
}

class TurnReader {
public:
    TurnReader(format::Reader& reader, const RunFile& file, const format::TraceSummary& summary, std::size_t most_turns)
        : reader_(reader),
          header_(reader.contents().header),
          file_(file),
          summary_(summary),
          scale_(summary.clock),
          most_turns_(most_turns),
          level_(format::has_trace(reader) ? base::DutyCycle::lowest_level
                                           : base::DutyCycle::level_for(header_.world_size)),
          sites_(summary.paths.size()) {}

    RankTurns read() && {
        format::read_trace_timelines(reader_, summary_, [&](format::ThreadId id, const format::TimelineEntry& entry) {
            if (entry.payload.empty() || !mpi::decode(entry.payload, payload_) || payload_.turn.ordinal == 0) return;
            add_turn(find_thread(id), entry);
            if (++turns_ > 2 * most_turns_ + (1 << 12)) thin_all();
        });
        if (turns_ > most_turns_ || was_thinned_) thin_all();

        RankTurns rank{calls_.keys(), {}, {}};
        const format::Contents& contents = reader_.contents();
        const std::vector<Standstill> standstills = named_standstills(reader_, file_, summary_, scale_);
        std::uint32_t first_turn = 0;
        for (auto& [id, thread] : threads_) {
            for (const Sighting& sighting : thread.sightings) add_operation(sighting, first_turn, rank.operations);
            first_turn += static_cast<std::uint32_t>(thread.turns.size());
            rank.threads.push_back({id,
                                    file_.start_ns + contents.threads[id].start_ns,
                                    file_.start_ns + contents.thread_ends_ns[id].value_or(contents.last_time_ns),
                                    std::move(thread.turns),
                                    {}});
        }
        for (const Standstill& still : standstills) {
            const auto thread = std::ranges::lower_bound(rank.threads, still.thread, {}, &ThreadTurns::thread);
            if (thread != rank.threads.end() && thread->thread == still.thread) thread->last = still;
        }
        return rank;
    }

private:
    struct Site {
        std::uint32_t key = 0, call = 0;
        bool is_file = false;
    };

    GrowingThread& find_thread(format::ThreadId id) {
        const auto [place, is_new] = threads_.try_emplace(id);
        if (is_new) place->second.program = programs_.number(reader_.contents().threads[id].pid);
        return place->second;
    }

    const Site& site_of(format::CallPathId id) {
        const std::optional<format::CallPath>& path = summary_.paths[id];
        if (sites_[id].key != 0 || !path) return sites_[id];
        return sites_[id] = {site_key_of(summary_, id), calls_.number(path->name), path->name.starts_with("MPI_File_")};
    }

    void add_turn(GrowingThread& thread, const format::TimelineEntry& entry) {
        const mpi::Turn& item = payload_.turn;
        const Site& site = site_of(entry.path);
        const std::uint64_t last_end = std::exchange(thread.last_end_ticks, entry.end_ticks);
        const bool lacks_turns = item.ordinal != std::exchange(thread.ordinal, item.ordinal) + 1;
        const bool follows_last = !item.has(mpi::Turn::follows_gap) && !lacks_turns && last_end != 0;
        const std::uint64_t stretch = std::min(
            follows_last ? entry.start_ticks - std::min(last_end, entry.start_ticks) : item.stretch, entry.start_ticks);
        RecordedTurn turn;
        const std::int64_t earliest_ns = thread.turns.empty() ? -TickScale::largest_ns : thread.turns.back().end_ns;
        turn.call_ns = std::max(earliest_ns, file_.start_ns + scale_.time_ns(entry.start_ticks));
        turn.begin_ns = follows_last ? earliest_ns : std::max(earliest_ns, turn.call_ns - scale_.duration_ns(stretch));
        turn.end_ns = turn.call_ns + scale_.duration_ns(entry.end_ticks - entry.start_ticks);
        turn.since_first_poll_ns = std::min(scale_.duration_ns(item.since_first_poll), turn.call_ns - turn.begin_ns);
        turn.polled_ns = std::min(scale_.duration_ns(item.polled), turn.since_first_poll_ns);
        turn.skipped_ns = scale_.duration_ns(item.skipped);
        turn.longest_skipped_ns = scale_.duration_ns(item.longest_skipped);
        turn.turn_class = mpi::turn_class(site.key, stretch);
        turn.call = site.call;
        turn.is_file = site.is_file;
        turn.flags = item.flags | (lacks_turns ? mpi::Turn::follows_gap | mpi::Turn::follows_pause : 0);
        for (const mpi::Event& event : payload_.events) add_event(thread, event, turn);
        thread.turns.push_back(turn);
    }

    static std::optional<Role> role_of(const mpi::Event& event) {
        switch (event.kind) {
            case mpi::Kind::send: return Role::send;
            case mpi::Kind::receive:
            case mpi::Kind::receive_posted:
            case mpi::Kind::probe: return Role::receive;
            case mpi::Kind::collective:
            case mpi::Kind::sync: return Role::collective;
            case mpi::Kind::signal: return Role::signal;
            case mpi::Kind::put:
            case mpi::Kind::get:
            case mpi::Kind::access: return Role::access;
            case mpi::Kind::await:
                if (event.has(mpi::flag::neighbors)) return Role::await_neighbor;
                return event.tag == mpi::post_signal ? Role::await_post : Role::await_complete;
            case mpi::Kind::completed:
                if (event.collective != mpi::Collective::none) return Role::collective;
                return event.number != 0 ? Role::send : Role::access;
            default: return std::nullopt;
        }
    }

    std::uint64_t key_of(const mpi::Event& event, Role role, std::uint64_t program) const {
        if (event.number == 0) return 0;
        const auto peer = static_cast<std::uint32_t>(event.peer);
        const auto pair = [&](bool is_signal, std::uint32_t from, std::uint32_t to) {
            return key_of_parts({event.communicator + program, base::join_halves(from, to),
                                 event.number << 13 | mpi::tag_class(event) << 1 | (is_signal ? 1 : 0)});
        };
        switch (role) {
            case Role::send:
            case Role::signal: return pair(role == Role::signal, header_.rank, peer);
            case Role::collective:
            case Role::await_neighbor:
                return key_of_parts(
                    {event.communicator + program, static_cast<std::uint32_t>(event.tag), event.number, 0});
            default: return pair(role != Role::receive, peer, header_.rank);
        }
    }

    void add_event(GrowingThread& thread, const mpi::Event& event, RecordedTurn& turn) const {
        const std::optional<Role> role = role_of(event);
        if (!role) return;
        const bool has_request = event.has(mpi::flag::nonblocking);
        const bool ends = !has_request || event.kind == mpi::Kind::completed || event.kind == mpi::Kind::receive;
        const bool posts = !has_request || !ends;
        const auto index = static_cast<std::uint32_t>(thread.turns.size());
        Operation operation{key_of(event, *role, thread.program),
                            posts ? index : Operation::no_turn,
                            ends ? index : Operation::no_turn,
                            event.peer,
                            event.members,
                            *role};
        operation.dependence = mpi::dependence_of(event.collective);
        operation.among_neighbors = event.has(mpi::flag::neighbors);
        operation.is_large = event.bytes >= least_large_bytes;
        thread.sightings.push_back(
            {operation, has_request ? thread.program << 56 | event.serial : 0, posts ? event.number : 0});

        const std::uint64_t each = std::max(event.bytes, event.bytes_received);
        if (each > largest_small_bytes * std::max(1U, event.members) && !event.has(mpi::flag::inexact))
            turn.is_small = false;
        if (event.kind == mpi::Kind::sync && turn.is_file) turn.is_small = false;
        if (posts && *role != Role::receive && *role != Role::await_complete) turn.only_awaits = false;
        if (event.has(mpi::flag::wildcard)) turn.flags |= mpi::Turn::takes_any;
    }

    /// Raises the level of thinning until the turns fit. It starts at the present level, which has not yet been applied
    /// to the turns that were read since the last thinning.
    void thin_all() {
        for (was_thinned_ = true;; ++level_) {
            turns_ = 0;
            for (auto& [id, thread] : threads_) {
                thin(thread, level_, header_.start_unix_ns - file_.start_ns);
                turns_ += thread.turns.size();
            }
            if (turns_ <= most_turns_) return;
            if (level_ >= base::DutyCycle::highest_level) break;
        }
        most_turns_ = turns_;
    }

    void add_operation(Sighting sighting, std::uint32_t first_turn, std::vector<Operation>& operations) {
        Operation& seen = sighting.operation;
        for (std::uint32_t* place : {&seen.posted_in, &seen.ended_in})
            *place += *place != Operation::no_turn ? first_turn : 0;
        if (sighting.request != 0) {
            const auto [other, is_first] = open_requests_.try_emplace(sighting.request, operations.size());
            if (!is_first) {
                // Keep the completion's fields: only they tell which message a wildcard receive got.
                Operation& known = operations[other->second];
                const std::uint32_t posted_in = std::min(known.posted_in, seen.posted_in);
                if (seen.ended_in != Operation::no_turn) known = seen;
                known.posted_in = posted_in;
                open_requests_.erase(other);
                return;
            }
        }
        operations.push_back(seen);
    }

    format::Reader& reader_;
    const format::Header& header_;
    const RunFile& file_;
    const format::TraceSummary& summary_;
    TickScale scale_;
    std::size_t most_turns_;
    int level_;
    std::vector<Site> sites_;  ///< By path.
    base::Numbering<std::string> calls_;
    base::Numbering<std::uint32_t> programs_;  ///< By process id.
    std::map<format::ThreadId, GrowingThread> threads_;
    std::unordered_map<std::uint64_t, std::size_t> open_requests_;
    mpi::Payload payload_;
    std::size_t turns_ = 0;
    bool was_thinned_ = false;
};

}  // namespace

RankTurns read_turns(format::Reader& reader, const RunFile& file, std::size_t most_turns) {
    const format::TraceSummary summary = format::read_trace_summary(reader);
    return summary.clock.size() < 2 ? RankTurns() : TurnReader(reader, file, summary, most_turns).read();
}

std::vector<Standstill> read_standstills(format::Reader& reader, const RunFile& file) {
    const format::TraceSummary summary = format::read_trace_summary(reader);
    if (summary.clock.size() < 2) return {};
    return named_standstills(reader, file, summary, TickScale(summary.clock));
}

}  // namespace mpisample::model
