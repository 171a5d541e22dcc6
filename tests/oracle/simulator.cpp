#include "simulator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <queue>

#include "recorder.hpp"

namespace mpisample::oracle {
namespace {

namespace mpi = format::mpi;
using Doing = Action::Kind;

constexpr double call_ns = 60, init_ns = 5e7;
constexpr std::uint32_t init_site = 1000, finalize_site = 1001;

struct Moment {
    double time_ns = 0;
    ByFunction chain_ns{};

    void pass(Function function, double length_ns) {
        time_ns += length_ns;
        chain_ns[function] += length_ns;
    }
};

struct Message {
    Moment sent;
    std::int32_t sender = 0, tag = 0;
};

struct Gathering {
    std::uint32_t arrived = 0, left = 0;
    Moment last;
    std::optional<Moment> root;
    std::vector<std::uint32_t> sleepers;
};

struct Rank {
    Moment now;
    std::uint32_t step = 0;
    std::vector<Action> actions;
    std::size_t next = 0;
    bool has_begun = false;  ///< The next action is posted, and waits.
    bool sleeps = false;
    std::vector<Message> inbox;
    std::vector<mpi::Event> posted, awaited;
    std::int32_t last_sender = 0;
    std::uint64_t serial = 0;
    std::map<std::uint64_t, std::uint64_t> collectives;  ///< By communicator.
    std::unique_ptr<Recorder> recorder;
};

std::string_view name_of(const Action& action) {
    constexpr std::array<std::string_view, 6> names{"",          "MPI_Send",  "MPI_Recv",
                                                    "MPI_Isend", "MPI_Irecv", "MPI_Waitall"};
    if (action.kind != Doing::collective) return names[static_cast<std::size_t>(action.kind)];
    switch (action.collective) {
        case mpi::Collective::bcast: return "MPI_Bcast";
        case mpi::Collective::reduce: return "MPI_Reduce";
        case mpi::Collective::allreduce: return "MPI_Allreduce";
        case mpi::Collective::barrier: return "MPI_Barrier";
        default: return action.site == init_site ? "MPI_Init" : "MPI_Finalize";
    }
}

class Simulation {
public:
    Simulation(const Job& job, const Fix& fix, const std::optional<Recording>& recording)
        : job_(job), fix_(fix), ranks_(job.ranks) {
        for (std::uint32_t index = 0; index < job.ranks; ++index) {
            ranks_[index].actions = {meeting_of_all(init_site)};
            queue_.emplace(0, index);
            if (!recording) continue;
            const double lag_ns = 7e8 * hashed_share({job.seed, index, 5});
            ranks_[index].recorder =
                std::make_unique<Recorder>(job, index, recording->until_ns.value_or(HUGE_VAL) - lag_ns);
        }
    }

    Outcome run(const std::optional<Recording>& recording) {
        for (; !queue_.empty(); queue_.pop()) advance(queue_.top().second);
        const Moment& last =
            std::ranges::max_element(ranks_, {}, [](const Rank& rank) { return rank.now.time_ns; })->now;
        outcome_.elapsed_ns = last.time_ns;
        outcome_.critical_path_ns = last.chain_ns;
        for (std::uint32_t index = 0; recording && index < job_.ranks; ++index) {
            Rank& rank = ranks_[index];
            if (rank.sleeps) {
                const Action& action = rank.actions[rank.next];
                rank.recorder->call(name_of(action), action.site, recording->until_ns.value_or(0) + 1, rank.awaited,
                                    {});
            }
            rank.recorder->write(fmt::format("{}/rank-{}.mps", recording->folder, index));
        }
        return outcome_;
    }

private:
    Action meeting_of_all(std::uint32_t site) const {
        return {.kind = Doing::collective, .collective = mpi::Collective::other, .members = job_.ranks, .site = site};
    }

    double transfer_ns() const { return fix_.kind == Fix::Kind::ideal_network ? 0 : call_ns + job_.latency_ns; }
    double posting_ns() const { return fix_.kind == Fix::Kind::ideal_network ? 0 : call_ns; }

    /// The rank whose time is the earliest goes on, so that any source means the first to send.
    void advance(std::uint32_t index) {
        Rank& rank = ranks_[index];
        if (rank.next == rank.actions.size()) {
            if (rank.step > job_.steps) return;
            rank.actions = rank.step < job_.steps ? job_.actions(index, rank.step, fix_)
                                                  : std::vector{meeting_of_all(finalize_site)};
            rank.next = 0;
            ++rank.step;
        }
        const Action& action = rank.actions[rank.next];
        const bool is_first_try = !std::exchange(rank.has_begun, true);
        if (is_first_try && action.kind != Doing::work && rank.recorder) rank.recorder->end_stretch();
        rank.sleeps = !perform(index, action, is_first_try);
        if (rank.sleeps) return;
        rank.has_begun = false;
        ++rank.next;
        wake(index);
    }

    /// The entry that is being worked on stays on top of the queue until it is popped.
    void wake(std::uint32_t index) {
        ranks_[index].sleeps = false;
        queue_.emplace(std::max(ranks_[index].now.time_ns, std::nextafter(queue_.top().first, HUGE_VAL)), index);
    }

    void wait_for(Rank& rank, const Moment& partner, bool counts) {
        const double wait_ns = partner.time_ns - rank.now.time_ns;
        if (wait_ns <= 0) return;
        ByFunction longer{};
        double all_ns = 0;
        for (std::size_t function = 0; function < function_count; ++function)
            all_ns += longer[function] = std::max(0.0, partner.chain_ns[function] - rank.now.chain_ns[function]);
        for (std::size_t function = 0; counts && all_ns > 0 && function < function_count; ++function)
            outcome_.blame_ns[function] += wait_ns * longer[function] / all_ns;
        rank.now = partner;
    }

    mpi::Event post(Rank& rank, const Action& action, mpi::Kind kind, std::uint8_t flags) const {
        mpi::Event event{kind,
                         flags,
                         action.collective,
                         action.peer == Action::last_sender ? rank.last_sender : action.peer,
                         action.tag,
                         mpi::world,
                         ++rank.serial,
                         8};
        if (action.kind == Doing::collective) {
            event.members = action.members;
            if (action.members != job_.ranks) event.communicator = 2 + action.first_member;
        }
        if (rank.recorder && event.peer != mpi::any_peer) rank.recorder->number(event);
        return event;
    }

    static void finish_call(Rank& rank, const Action& action, double length_ns, std::span<const mpi::Event> events,
                            std::uint8_t flags = 0) {
        rank.now.pass(network, length_ns);
        if (rank.recorder)
            rank.recorder->call(name_of(action), action.site, rank.now.time_ns, rank.awaited, events, flags);
        rank.awaited.clear();
    }

    /// False if it has to wait for another rank.
    bool perform(std::uint32_t index, const Action& action, bool is_first_try) {
        Rank& rank = ranks_[index];
        switch (action.kind) {
            case Doing::work:
                rank.now.pass(action.function, action.work_ns);
                if (rank.recorder) rank.recorder->work(action.function, rank.now.time_ns);
                return true;
            case Doing::send:
            case Doing::post_send: {
                const std::uint8_t flags =
                    action.kind == Doing::send ? 0 : mpi::flag::nonblocking | mpi::flag::finished;
                const mpi::Event event = post(rank, action, mpi::Kind::send, flags);
                ranks_[event.peer].inbox.push_back({rank.now, static_cast<std::int32_t>(index), action.tag});
                const Rank& peer = ranks_[event.peer];
                if (peer.sleeps && peer.actions[peer.next].kind != Doing::collective) wake(event.peer);
                finish_call(rank, action, posting_ns(), {&event, 1});
                return true;
            }
            case Doing::post_receive:
                rank.posted.push_back(post(rank, action, mpi::Kind::receive_posted, mpi::flag::nonblocking));
                finish_call(rank, action, posting_ns(), {&rank.posted.back(), 1});
                return true;
            case Doing::receive:
                if (is_first_try) rank.awaited = {post(rank, action, mpi::Kind::receive_posted, 0)};
                return receive(rank, action);
            case Doing::wait_all:
                if (is_first_try) rank.awaited = std::exchange(rank.posted, {});
                return receive(rank, action);
            case Doing::collective: return meet(index, action, is_first_try);
        }
        return true;
    }

    bool receive(Rank& rank, const Action& action) {
        const auto message_for = [&](const mpi::Event& event) {
            return std::ranges::find_if(rank.inbox, [&](const Message& message) {
                return message.tag == event.tag && (event.peer == mpi::any_peer || event.peer == message.sender);
            });
        };
        if (std::ranges::any_of(rank.awaited,
                                [&](const mpi::Event& event) { return message_for(event) == rank.inbox.end(); }))
            return false;
        std::vector<mpi::Event> events = rank.awaited;
        Moment last = rank.now;
        for (mpi::Event& event : events) {
            const auto message = message_for(event);
            if (message->sent.time_ns > last.time_ns) last = message->sent;
            event.kind = mpi::Kind::receive;
            if (std::exchange(event.peer, rank.last_sender = message->sender) == mpi::any_peer) {
                event.flags |= mpi::flag::wildcard;
                if (rank.recorder) rank.recorder->number(event);
            }
            rank.inbox.erase(message);
        }
        wait_for(rank, last, action.peer != mpi::any_peer);
        finish_call(rank, action, transfer_ns(), events);
        return true;
    }

    bool meet(std::uint32_t index, const Action& action, bool is_first_try) {
        Rank& rank = ranks_[index];
        const bool is_sync = action.collective == mpi::Collective::other,
                   is_root = action.peer == static_cast<std::int32_t>(index);
        if (is_first_try) rank.awaited = {post(rank, action, is_sync ? mpi::Kind::sync : mpi::Kind::collective, 0)};
        const mpi::Event event = rank.awaited.front();
        const std::pair key(event.communicator, rank.collectives[event.communicator] += is_first_try ? 1 : 0);
        Gathering& gathering = gatherings_[key];
        const mpi::Dependence dependence = mpi::dependence_of(action.collective);
        if (is_first_try) {
            if (++gathering.arrived == 1 || rank.now.time_ns > gathering.last.time_ns) gathering.last = rank.now;
            if (is_root) gathering.root = rank.now;
            if (gathering.arrived == action.members || (is_root && dependence == mpi::Dependence::all_on_root)) {
                for (const std::uint32_t sleeper : std::exchange(gathering.sleepers, {})) wake(sleeper);
            }
        }
        const bool needs_all =
            dependence != mpi::Dependence::all_on_root && (dependence != mpi::Dependence::root_on_all || is_root);
        if (needs_all ? gathering.arrived < action.members
                      : dependence == mpi::Dependence::all_on_root && !gathering.root) {
            gathering.sleepers.push_back(index);
            return false;
        }
        if (needs_all) wait_for(rank, gathering.last, true);
        if (dependence == mpi::Dependence::all_on_root) wait_for(rank, gathering.root.value_or(Moment()), true);
        const std::uint8_t flags = !is_sync                   ? 0
                                   : action.site == init_site ? mpi::Turn::starts_mpi
                                                              : mpi::Turn::ends_mpi;
        finish_call(rank, action,
                    is_sync ? init_ns + 1e6 * hashed_share({job_.seed, index, action.site}) : transfer_ns(),
                    {&event, 1}, flags);
        if (++gathering.left == action.members) gatherings_.erase(key);
        return true;
    }

    using Entry = std::pair<double, std::uint32_t>;

    const Job& job_;
    const Fix& fix_;
    std::vector<Rank> ranks_;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
    std::map<std::pair<std::uint64_t, std::uint64_t>, Gathering> gatherings_;
    Outcome outcome_;
};

}  // namespace

Outcome simulate(const Job& job, const Fix& fix, const std::optional<Recording>& recording) {
    return Simulation(job, fix, recording).run(recording);
}

}  // namespace mpisample::oracle
