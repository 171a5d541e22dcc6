#include <unistd.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <fstream>
#include <random>

#include "analysis/report/summary.hpp"
#include "format/partners.hpp"
#include "format/writer.hpp"

namespace blame_test {

using namespace mpisample;
using format::ContextKey;

constexpr std::int64_t period_ns = 1'000'000;
constexpr std::uint64_t common = 1, planted = 2;

/// Until `end_ns`, a rank is in that function, or else waits for its neighbours.
struct Phase {
    std::int64_t end_ns = 0;
    std::uint64_t function = 0;
};

struct Pattern {
    std::vector<std::vector<std::uint32_t>> neighbours;
    std::vector<std::vector<Phase>> phases;
};

/// A random tree with a few more edges. In each step a rank works, and then waits until its neighbours have done so.
Pattern simulate(std::mt19937& random, std::uint32_t ranks, std::uint32_t late, std::int64_t step_ns,
                 std::int64_t run_ns) {
    Pattern pattern;
    pattern.neighbours.resize(ranks);
    pattern.phases.resize(ranks);
    for (std::uint32_t edge = 1; edge < ranks + ranks / 4; ++edge) {
        const std::uint32_t one = edge < ranks ? edge : 1 + random() % (ranks - 1), other = random() % one;
        pattern.neighbours[one].push_back(other);
        pattern.neighbours[other].push_back(one);
    }
    const bool delays_first = random() % 2 == 0;
    for (std::vector<std::int64_t> now(ranks); now[late] < run_ns;) {
        for (std::uint32_t rank = 0; rank < ranks; ++rank) {
            const auto work = [&](std::uint64_t function) {
                now[rank] += step_ns * static_cast<std::int64_t>(950 + random() % 100) / 1000;
                pattern.phases[rank].push_back({now[rank], function});
            };
            if (rank == late && delays_first) work(planted);
            work(common);
            if (rank == late && !delays_first) work(planted);
        }
        const std::vector<std::int64_t> sent = now;
        for (std::uint32_t rank = 0; rank < ranks; ++rank) {
            for (const std::uint32_t other : pattern.neighbours[rank]) now[rank] = std::max(now[rank], sent[other]);
            pattern.phases[rank].push_back({now[rank], 0});
        }
    }
    return pattern;
}

/// Each rank is sampled at moments of its own. It spins in an MPI for which there is no rule.
std::vector<std::uint8_t> sample(const Pattern& pattern, std::uint32_t rank, std::uint64_t weight,
                                 std::mt19937& random) {
    format::Header header;
    header.run_id = "run";
    header.rank = rank;
    header.period = period_ns;
    format::Writer writer(header);
    writer.add_module({format::ModuleKind::file, "/absent/app", "aa", "", 0, 0});
    writer.add_module({format::ModuleKind::file, "/absent/libmpi.so.40", "bb", "", 0, 0});
    writer.add_thread({1, 1, "app", 0, 0});
    std::vector<format::ContextField> context{
        {ContextKey::mpi_call, format::partners::call_value(format::partners::call_number("MPI_Waitall"), 0)}};
    for (const std::uint32_t other : pattern.neighbours[rank])
        context.insert(context.end(), {{ContextKey::peer, other}, {ContextKey::tag, 0}});
    const std::int64_t interval_ns = period_ns * static_cast<std::int64_t>(weight);
    std::int64_t time_ns = interval_ns + static_cast<std::int64_t>(random() % interval_ns);
    for (const auto [end_ns, function] : pattern.phases[rank]) {
        const format::Frame frame = function != 0 ? format::Frame{0, function} : format::Frame{1, 1};
        const format::StackId stack = writer.extend_stack(format::empty_stack, frame);
        for (; time_ns < end_ns; time_ns += interval_ns) {
            writer.add_sample({time_ns, 0, stack, format::no_region, format::SampleKind::running, weight},
                              function != 0 ? format::Context() : context);
        }
    }
    return writer.finish({time_ns, 0, 0});
}

TEST_CASE("a delay that is planted in a random pattern is found") {
    const unsigned seed = GENERATE(range(1U, 7U));
    const std::int64_t step_ns = GENERATE(200'000, 50'000'000);
    const std::uint64_t weight = GENERATE(1, 16);
    CAPTURE(seed, step_ns, weight);
    std::mt19937 random(seed);
    const std::uint32_t ranks = 3 + random() % 14, late = random() % ranks;
    const Pattern pattern = simulate(random, ranks, late, step_ns, (weight == 1 ? 4'000 : 20'000) * period_ns);

    const auto folder = std::filesystem::temp_directory_path() / ("mpisample-blame-" + std::to_string(getpid()));
    std::filesystem::create_directories(folder);
    std::vector<std::string> paths;
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
        const auto bytes = sample(pattern, rank, weight, random);
        paths.push_back(folder / (std::to_string(rank) + ".mps"));
        std::ofstream(paths.back()) << std::string(bytes.begin(), bytes.end());
    }
    const model::Profile profile = model::load_profile(model::find_run(paths, {}), {});
    const auto lateness =
        summarize(profile, analysis::MpiStacks(profile), true).lateness.value_or(analysis::Lateness());
    std::filesystem::remove_all(folder);

    CHECK(lateness.stragglers == std::vector<std::size_t>{late});
    CHECK(lateness.culprit.function == "app+0x2");
    CHECK(10 * lateness.culprit.weight >= 8 * lateness.blamed);
}

}  // namespace blame_test
