// Usage: oracle FIRST_SEED JOBS MOST_RANKS
// Simulates these jobs, and holds the product's answers against the truth. It lists each miss, and fails if they are
// more than the targets allow.

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <numeric>

#include "analysis/report/summary.hpp"
#include "analysis/report/what_if.hpp"
#include "base/text.hpp"
#include "model/parallel.hpp"
#include "simulator.hpp"

namespace mpisample::oracle {
namespace {

struct Check {
    std::string_view claim;
    double least_share = 1;
    std::size_t tried = 0, held = 0;
};

struct Checks {
    Check shares{"each cause's share is within 5 points", 0.95};
    Check overlaps{"each share of causes that overlap is within 5 points", 0.5};
    Check predictions{"the prediction is within 3% of the run time", 0.9};
    Check errors{"the prediction is within its stated error, or 0.5% of the run time", 0.9};
    Check paths{"each function's share of the critical path is within 5 points", 0.9};
    Check found{"a cause of a fifth of the ranks' time has its finding", 0.95};
    Check healthy{"a healthy job has no finding", 0.99};
    Check correct{"a correct job is not called deadlocked while it runs", 1};
    Check deadlocks{"a deadlock is called one", 1};
    std::mutex mutex{};

    std::array<Check*, 9> all() {
        return {&shares, &overlaps, &predictions, &errors, &paths, &found, &healthy, &correct, &deadlocks};
    }
};

/// A simulated run in a folder of its own.
class SimulatedRun {
public:
    SimulatedRun(const Job& job, std::optional<double> until_ns)
        : folder_(std::filesystem::temp_directory_path() / fmt::format("mpisample-oracle-{}-{}", getpid(), job.seed)) {
        std::filesystem::create_directory(folder_);
        truth = simulate(job, {}, Recording{folder_, until_ns});
        model::Selection selection;
        selection.jobs = 1;
        profile = model::load_profile(model::find_run({folder_}, selection), selection);
    }
    SimulatedRun(const SimulatedRun&) = delete;
    SimulatedRun& operator=(const SimulatedRun&) = delete;
    ~SimulatedRun() {
        std::error_code ignored;
        std::filesystem::remove_all(folder_, ignored);
    }

    Outcome truth;
    model::Profile profile;

private:
    std::filesystem::path folder_;
};

double sum_of(const ByFunction& amounts) {
    return std::accumulate(amounts.begin(), amounts.end(), 0.0);
}

std::size_t function_named(std::string_view name) {
    return std::ranges::find(function_names, name) - function_names.begin();
}

class JobTrial {
public:
    JobTrial(const Job& job, Checks& checks) : job_(job), checks_(checks) {}

    void run() {
        const double elapsed_ns = try_whole_run();
        // Nothing stands still in a job of short steps without a long delay.
        const auto is_long = [](const Cause& cause) { return cause.work_ns > 1e9; };
        if (job_.step_ns > 3e8 || std::ranges::any_of(job_.causes, is_long)) try_running_job(elapsed_ns);
        if (job_.seed % 4 == 0) try_deadlock(elapsed_ns);
    }

private:
    void judge(Check& check, bool holds, const std::string& detail) const {
        const std::lock_guard lock(checks_.mutex);
        ++check.tried;
        check.held += holds ? 1 : 0;
        if (!holds) fmt::print("Not so that {}: {}\n    {}\n", check.claim, detail, job_.describe());
    }

    void judge_shares(Check& check, const ByFunction& found, const ByFunction& truth, std::size_t first) const {
        std::string detail;
        bool holds = true;
        for (std::size_t function = 0; function < function_count; ++function) {
            const double ours = found[function] / sum_of(found), theirs = truth[function] / sum_of(truth);
            holds &= function < first || function == network || std::abs(ours - theirs) <= 0.05;
            detail += fmt::format("{:.1f} for {:.1f}, ", 100 * ours, 100 * theirs);
        }
        judge(check, holds, detail + fmt::format("of {:.3f} s for {:.3f} s", sum_of(found) / 1e9, sum_of(truth) / 1e9));
    }

    double try_whole_run() const {
        const SimulatedRun run(job_, std::nullopt);
        const analysis::MpiStacks mpi(run.profile);
        const analysis::Summary summary = summarize(run.profile, mpi, analysis::SummaryDepth::blame);
        const std::vector<analysis::Finding> findings = summary.findings.value_or(analysis::Findings()).list;
        if (job_.is_healthy()) {
            judge(checks_.healthy, findings.empty(), findings.empty() ? "" : findings.front().function);
        } else {
            try_blame(run, summary.lateness.value_or(analysis::Lateness()), findings);
        }
        try_prediction(run, mpi);
        try_critical_path(run, mpi);
        return run.truth.elapsed_ns;
    }

    void try_blame(const SimulatedRun& run, const analysis::Lateness& lateness,
                   std::span<const analysis::Finding> findings) const {
        ByFunction found{};
        for (const analysis::BlamedCode& code : lateness.code)
            found[function_named(code.function)] += run.profile.amount(code.weight) * 1e9;
        judge_shares(job_.causes_overlap() ? checks_.overlaps : checks_.shares, found, run.truth.blame_ns,
                     job_.causes.empty() ? common : first_cause);
        const auto kind = job_.causes.empty() ? analysis::Finding::Kind::serial : analysis::Finding::Kind::imbalance;
        for (std::size_t function = 0; function < network; ++function) {
            if (5 * run.truth.blame_ns[function] < run.truth.elapsed_ns * job_.ranks) continue;
            const auto names_it = [&](const analysis::Finding& finding) {
                return finding.function == function_names[function] && finding.kind == kind;
            };
            judge(checks_.found, std::ranges::any_of(findings, names_it), std::string(function_names[function]));
        }
    }

    void try_prediction(const SimulatedRun& run, const analysis::MpiStacks& mpi) const {
        const Fix& fix = job_.fix;
        const std::string function(function_names[fix.function]);
        analysis::WhatIf changes{.has_ideal_network = fix.kind == Fix::Kind::ideal_network};
        if (fix.kind == Fix::Kind::faster) changes.faster = {{function, fix.factor}};
        if (fix.kind == Fix::Kind::balance) changes.balanced = {function};
        const auto [saves_s, error_s] = forecast(run.profile, mpi, changes).prediction;
        const double elapsed_s = run.truth.elapsed_ns / 1e9, true_s = elapsed_s - simulate(job_, fix).elapsed_ns / 1e9;
        const std::string detail = fmt::format("{:.3f} s (+-{:.3f}) for {:.3f} s of {:.3f} s, by fix {} of {}", saves_s,
                                               error_s, true_s, elapsed_s, static_cast<int>(fix.kind), function);
        judge(checks_.predictions, std::abs(saves_s - true_s) <= 0.03 * elapsed_s, detail);
        judge(checks_.errors, std::abs(saves_s - true_s) <= std::max(error_s, 0.005 * elapsed_s), detail);
    }

    void try_critical_path(const SimulatedRun& run, const analysis::MpiStacks& mpi) const {
        analysis::ReplayedRun replayed(run.profile, mpi);
        const analysis::Charges charges = charge_critical_path(replayed);
        ByFunction found{};
        for (std::size_t rank = 0; rank < job_.ranks; ++rank) {
            for (const auto& [place, periods] : charges.places_of(run.profile, rank))
                found[function_named(charges.paths().name(analysis::CodePaths::path_of(place)))] +=
                    replayed.seconds(periods) * 1e9;
        }
        judge_shares(checks_.paths, found, run.truth.critical_path_ns, common);
    }

    void try_running_job(double elapsed_ns) const {
        for (std::uint64_t look = 0; look < 3; ++look) {
            const double moment_ns = 1e9 + (elapsed_ns - 1e9) * hashed_share({job_.seed, look, 6});
            const SimulatedRun run(job_, moment_ns);
            judge(checks_.correct, find_hang(run.profile, analysis::MpiStacks(run.profile)).cycle.empty(),
                  fmt::format("at {:.1f} s", moment_ns / 1e9));
        }
    }

    void try_deadlock(double elapsed_ns) const {
        Job broken = job_;
        broken.has_deadlock = true;
        const SimulatedRun run(broken, elapsed_ns + 5e9);
        judge(checks_.deadlocks, !find_hang(run.profile, analysis::MpiStacks(run.profile)).cycle.empty(), "no cycle");
    }

    const Job& job_;
    Checks& checks_;
};

}  // namespace
}  // namespace mpisample::oracle

int main(int argc, char** argv) {
    using namespace mpisample;
    const auto number = [&](int place) {
        return argc == 4 ? base::parse_integer<std::uint32_t>(argv[place]).value_or(0) : 0;
    };
    if (number(2) == 0 || number(3) < 64) {
        fmt::print("usage: oracle FIRST_SEED JOBS MOST_RANKS, with at least 64 ranks\n");
        return 2;
    }
    // Each file of a running job would bring a warning.
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    oracle::Checks checks;
    try {
        model::for_each_index(number(2), 0, "simulating", [&](std::size_t index, unsigned) {
            oracle::JobTrial(oracle::make_job(number(1) + index, number(3)), checks).run();
        });
    } catch (const std::exception& error) {
        fmt::print("{}\n", error.what());
        return 1;
    }
    int status = 0;
    for (const oracle::Check* check : checks.all()) {
        const bool is_met = static_cast<double>(check->held) >= check->least_share * static_cast<double>(check->tried);
        fmt::print("{} of {}{}: {}\n", check->held, check->tried, is_met ? "" : ", too few", check->claim);
        status |= is_met ? 0 : 1;
    }
    return status;
}
