#include "job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mpisample::oracle {
namespace {

using format::mpi::Collective;
using ActionKind = Action::Kind;
using Pattern = Job::Pattern;

constexpr std::array<std::string_view, 8> pattern_names{"allreduce",  "chain",  "grid",   "pipeline",
                                                        "token ring", "rooted", "groups", "master"};

class Dice {
public:
    explicit Dice(std::uint64_t seed) : seed_(seed) {}

    double between(double low, double high) { return low + (high - low) * hashed_share({seed_, ++throws_}); }
    double spread(double low, double high) { return std::exp(between(std::log(low), std::log(high))); }
    std::uint32_t below(std::uint32_t bound) { return static_cast<std::uint32_t>(between(0, bound)); }
    bool one_in(std::uint32_t count) { return below(count) == 0; }

private:
    std::uint64_t seed_, throws_ = 0;
};

std::uint32_t grid_width(std::uint32_t ranks) {
    return static_cast<std::uint32_t>(std::ceil(std::sqrt(ranks)));
}

/// One stage of one rank's step.
class StageScript {
public:
    StageScript(const Job& job, const Fix& fix, std::uint32_t rank, std::uint32_t step, std::uint32_t stage,
                std::vector<Action>& actions)
        : job_(job), fix_(fix), rank_(static_cast<std::int32_t>(rank)), step_(step), stage_(stage), actions_(actions) {}

    void write() {
        const auto last = static_cast<std::int32_t>(job_.ranks) - 1;
        const auto width = static_cast<std::int32_t>(grid_width(job_.ranks));
        switch (job_.pattern) {
            case Pattern::allreduce: work(); return collective(Collective::allreduce, 0, job_.ranks);
            case Pattern::chain: work(); return exchange({rank_ - 1, rank_ + 1});
            case Pattern::grid:
                work();
                return exchange({rank_ % width > 0 ? rank_ - 1 : -1, rank_ % width < width - 1 ? rank_ + 1 : -1,
                                 rank_ - width, rank_ + width});
            case Pattern::pipeline:
                if (rank_ > 0) message(ActionKind::receive, rank_ - 1, 0);
                work();
                return rank_ < last ? message(ActionKind::send, rank_ + 1, 1) : void();
            case Pattern::token_ring:
                if (rank_ > 0 || step_ > 0) message(ActionKind::receive, rank_ > 0 ? rank_ - 1 : last, 0);
                work();
                return rank_ < last || step_ + 1 < job_.steps
                           ? message(ActionKind::send, rank_ < last ? rank_ + 1 : 0, 1)
                           : void();
            case Pattern::rooted:
                collective(Collective::bcast, 0, job_.ranks, 0);
                work();
                return collective(Collective::reduce, 0, job_.ranks, 0);
            case Pattern::groups:
                work();
                collective(Collective::allreduce, rank_ - rank_ % width,
                           std::min(width, last + 1 - (rank_ - rank_ % width)));
                return step_ % 4 == 3 ? collective(Collective::barrier, 0, job_.ranks) : void();
            case Pattern::master: return rank_ == 0 ? serve() : ask();
        }
    }

private:
    void add_work(Function function, double work_ns, std::uint64_t piece = 0) {
        const double noise =
            2 * hashed_share({job_.seed, static_cast<std::uint64_t>(rank_), step_, stage_, function, piece}) - 1;
        if (fix_.kind == Fix::Kind::faster && fix_.function == function) work_ns /= fix_.factor;
        if (work_ns > 0) actions_.push_back({ActionKind::work, function, work_ns * (1 + job_.noise * noise)});
    }

    double planted_ns(const Cause& cause) const {
        if (cause.stage != stage_ || step_ < cause.first_step || step_ >= cause.end_step ||
            step_ / cause.burst % cause.every != 0)
            return 0;
        if (fix_.kind == Fix::Kind::balance && fix_.function == cause.function)
            return cause.work_ns * cause.ranks / job_.ranks;
        const std::uint32_t first = (cause.first_rank + (cause.rotates ? step_ : 0)) % job_.ranks;
        return (static_cast<std::uint32_t>(rank_) + job_.ranks - first) % job_.ranks < cause.ranks ? cause.work_ns : 0;
    }

    void work() {
        const double stage_ns = job_.step_ns / job_.stages / (job_.pattern == Pattern::token_ring ? job_.ranks : 1);
        add_work(common, 0.7 * stage_ns);
        for (const Cause& cause : job_.causes) add_work(cause.function, planted_ns(cause));
        add_work(helper, 0.3 * stage_ns);
    }

    void message(ActionKind kind, std::int32_t peer, std::uint32_t site) {
        actions_.push_back(
            {.kind = kind, .peer = peer, .tag = static_cast<std::int32_t>(stage_), .site = 32 * stage_ + site + 1});
    }

    void exchange(std::initializer_list<std::int32_t> peers) {
        for (const ActionKind kind : {ActionKind::post_receive, ActionKind::post_send}) {
            for (const std::int32_t peer : peers) {
                if (peer >= 0 && peer < static_cast<std::int32_t>(job_.ranks))
                    message(kind, peer, static_cast<std::uint32_t>(kind));
            }
        }
        message(ActionKind::wait_all, format::mpi::no_peer, 0);
    }

    void collective(Collective kind, std::uint32_t first, std::uint32_t members,
                    std::int32_t root = format::mpi::no_peer) {
        actions_.push_back({ActionKind::collective, common, 0, root, 0, kind, first, members,
                            32 * stage_ + 8 + static_cast<std::uint32_t>(kind)});
    }

    /// The master's causes are run for each request.
    void serve() {
        for (std::uint32_t request = 1; request < job_.ranks; ++request) {
            message(ActionKind::receive, format::mpi::any_peer, 0);
            for (const Cause& cause : job_.causes)
                add_work(cause.function, planted_ns(cause) / (job_.ranks - 1), request);
            message(ActionKind::send, Action::last_sender, 1);
        }
    }

    void ask() {
        message(ActionKind::send, 0, 2);
        message(ActionKind::receive, 0, 3);
        work();
    }

    const Job& job_;
    const Fix& fix_;
    std::int32_t rank_;
    std::uint32_t step_, stage_;
    std::vector<Action>& actions_;
};

void choose_size(Dice& dice, std::uint32_t most_ranks, Job& job) {
    constexpr double most_rank_steps = 250'000, longest_s = 40;
    const bool is_coupled_in_turn =
        job.pattern == Pattern::token_ring || job.pattern == Pattern::master || job.pattern == Pattern::pipeline;
    job.ranks =
        static_cast<std::uint32_t>(dice.spread(job.pattern == Pattern::master ? 4 : 2, is_coupled_in_turn ? 16 : 64));
    if (!is_coupled_in_turn && dice.one_in(16))
        job.ranks = dice.one_in(4) ? most_ranks : static_cast<std::uint32_t>(dice.spread(64, most_ranks));
    // A job lasts at least a second, and a pipeline takes a small part of its time to fill.
    const double fewest_steps = job.pattern == Pattern::pipeline ? 100.0 * job.ranks : 20;
    const double most_steps = std::max(fewest_steps, most_rank_steps / job.ranks);
    job.step_ns = std::min(dice.spread(2e4, 1e9), 1e9 * longest_s / fewest_steps);
    if (job.ranks > 64) job.step_ns = std::min(job.step_ns, 2e8);
    job.step_ns = std::max(job.step_ns, 1e9 / most_steps);
    const double run_s = job.ranks > 64 ? 3 : dice.spread(2, longest_s);
    job.steps = static_cast<std::uint32_t>(std::clamp(run_s * 1e9 / job.step_ns, fewest_steps, most_steps));
    job.stages = is_coupled_in_turn || job.ranks > 1000 ? 1 : 1 + dice.below(2);
}

Cause choose_cause(Dice& dice, const Job& job, Function function) {
    Cause cause{function, dice.below(job.stages), dice.below(job.ranks), 1, false, 0, job.steps};
    cause.work_ns = job.step_ns * dice.between(0.15, 1);
    if (job.pattern == Pattern::master) {
        cause.first_rank = 0;
        cause.work_ns += job.step_ns;
        return cause;
    }
    switch (dice.below(8)) {
        case 0: cause.ranks = 1 + dice.below(job.ranks / 2); break;
        case 1: cause.end_step = job.steps / 4 + dice.below(job.steps / 2); break;
        case 2: cause.first_step = job.steps / 4 + dice.below(job.steps / 2); break;
        case 3: cause.rotates = true; break;
        case 4:
            cause.every = 2 + dice.below(9);
            cause.work_ns *= cause.every;
            break;
        case 5:
            cause.first_step = dice.below(job.steps);
            cause.end_step = cause.first_step + 1;
            cause.work_ns = std::max(5e8, job.step_ns * job.steps * dice.between(0.05, 0.5));
            break;
        case 6:
            cause.every = 2 + static_cast<std::uint32_t>(3 * hashed_share({job.seed, function, 7}));
            cause.burst = 1 + static_cast<std::uint32_t>(std::min(job.steps / 8.0, 4e8 / job.step_ns) *
                                                         hashed_share({job.seed, function, 8}));
            break;
        default: break;
    }
    return cause;
}

}  // namespace

double hashed_share(std::initializer_list<std::uint64_t> parts) {
    std::uint64_t state = 0;
    for (const std::uint64_t part : parts) {
        state = (state + part + 1) * 0x9e3779b97f4a7c15;
        state = (state ^ state >> 31) * 0xd6e8feb86659fd93;
        state ^= state >> 32;
    }
    return static_cast<double>(state >> 11) * 0x1p-53;
}

std::vector<Action> Job::actions(std::uint32_t rank, std::uint32_t step, const Fix& applied) const {
    std::vector<Action> all;
    all.reserve(16 * stages);
    if (has_deadlock && rank == 0 && step + 1 == steps)
        all.push_back({.kind = ActionKind::receive, .peer = 1, .tag = 99, .site = 999});
    for (std::uint32_t stage = 0; stage < stages; ++stage) StageScript(*this, applied, rank, step, stage, all).write();
    return all;
}

bool Job::causes_overlap() const {
    const bool stages_end_in_meetings = pattern == Pattern::allreduce || pattern == Pattern::rooted;
    const auto overlap = [&](const Cause& a, const Cause& b) {
        const bool same_ranks = a.first_rank == b.first_rank && a.ranks == b.ranks && a.rotates == b.rotates;
        // Nothing in a pipeline takes up the slack of an earlier phase.
        const bool same_time = pattern == Pattern::pipeline || (a.first_step < b.end_step && b.first_step < a.end_step);
        return !same_ranks && same_time && (a.stage == b.stage || !stages_end_in_meetings);
    };
    return std::ranges::any_of(causes, [&](const Cause& a) {
        return std::ranges::any_of(causes, [&](const Cause& b) { return overlap(a, b); });
    });
}

std::string Job::describe() const {
    std::string text =
        fmt::format("seed {}: {}, {} ranks, {} a host, {} steps of {:.3g} ms in {} stages, noise {:.1f}%", seed,
                    pattern_names[static_cast<std::size_t>(pattern)], ranks, ranks_per_host, steps, step_ns / 1e6,
                    stages, 100 * noise);
    for (const Cause& cause : causes) {
        text += fmt::format("; {:.3g} ms on {}+{}{} in stage {} of steps {}-{}:{}x{}", cause.work_ns / 1e6,
                            cause.first_rank, cause.ranks, cause.rotates ? " in turn" : "", cause.stage,
                            cause.first_step, cause.end_step, cause.every, cause.burst);
    }
    return text;
}

Job make_job(std::uint64_t seed, std::uint32_t most_ranks) {
    Dice dice(seed);
    Job job;
    job.seed = seed;
    job.pattern = static_cast<Pattern>(dice.below(pattern_names.size()));
    choose_size(dice, most_ranks, job);
    job.ranks_per_host = dice.one_in(2) ? job.ranks : job.ranks > 256 ? 128 : 1 + dice.below(job.ranks / 2);
    job.skew_ns = dice.spread(1e4, 1e8);
    job.latency_ns = std::min(job.step_ns / 100, dice.spread(300, 3e5));
    job.noise = dice.between(0, 0.02);
    if (job.pattern == Pattern::token_ring) {
        job.latency_ns /= job.ranks;
        job.fix = {Fix::Kind::faster, common, 2};
    } else if (!dice.one_in(4)) {
        job.noise = dice.between(0, 0.05);
        const std::uint32_t causes = 1 + dice.below(3);
        for (std::uint32_t index = 0; index < causes; ++index)
            job.causes.push_back(choose_cause(dice, job, static_cast<Function>(first_cause + index)));
        const bool can_balance = job.pattern != Pattern::master && dice.one_in(2);
        job.fix = {can_balance ? Fix::Kind::balance : Fix::Kind::faster, job.causes[dice.below(causes)].function,
                   dice.between(1.3, 5)};
        if (dice.one_in(6)) job.fix = {Fix::Kind::faster, common, dice.between(1.3, 5)};
        if (dice.one_in(8))
            job.fix.kind = Fix::Kind::ideal_network, job.latency_ns = job.step_ns * dice.between(0.02, 0.2);
    } else {
        job.fix = {Fix::Kind::faster, common, dice.between(1.3, 5)};
    }
    return job;
}

}  // namespace mpisample::oracle
