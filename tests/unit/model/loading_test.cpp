#include <unistd.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "format/chunk.hpp"
#include "format/definitions.hpp"
#include "format/writer.hpp"
#include "model/parallel.hpp"
#include "model/profile.hpp"

namespace loading_test {

using namespace mpisample;
using namespace mpisample::model;
using Weights = std::map<std::string, std::uint64_t>;

constexpr std::int64_t ms = 1'000'000;

/// An output folder, with files whose modules do not exist: their frames are called like `app+0x1`.
class Folder {
public:
    Folder() { std::filesystem::create_directories(path_); }
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    static format::Header header(std::uint32_t rank, std::int64_t start_ns = 0, const std::string& run = "run") {
        format::Header header;
        header.run_id = run;
        header.rank = rank;
        header.period = ms;
        header.start_unix_ns = 1'000'000 * ms + start_ns;
        return header;
    }

    /// The writer has module 0, `app`, and thread 0, the main thread of process 1.
    std::string add(const format::Header& header, const std::function<void(format::Writer&)>& record) const {
        format::Writer writer(header);
        writer.add_module({format::ModuleKind::file, "/absent/app", "aa", "", 4096ULL * header.rank, 0});
        writer.add_thread({1, 1, "app", 0, 0});
        record(writer);
        const std::vector<std::uint8_t> bytes = writer.finish({1000 * ms, 0, 0});
        const auto file = path_ / header.run_id / "ranks-0" / ("rank-" + std::to_string(header.rank) + ".mps");
        std::filesystem::create_directories(file.parent_path());
        std::ofstream(file) << std::string(bytes.begin(), bytes.end());
        return file;
    }

    Profile load(const Selection& selection = {}) const {
        return load_profile(find_run({path_}, selection), selection);
    }

private:
    std::filesystem::path path_ =
        std::filesystem::temp_directory_path() / ("mpisample-loading-" + std::to_string(getpid()));
};

format::StackId at(format::Writer& writer, std::uint64_t address) {
    return writer.extend_stack(format::empty_stack, {0, address});
}

format::Sample lasting(std::uint64_t weight, format::StackId stack, SampleKind kind = SampleKind::running,
                       format::ThreadId thread = 0) {
    return {static_cast<std::int64_t>(weight) * ms, thread, stack, format::no_region, kind, weight};
}

Weights weights_of(const Profile& profile, const std::vector<Count>& counts) {
    Weights weights;
    for (const Count& count : counts) {
        if (!profile.selection.counts(count.kind, count.main_thread)) continue;
        std::string text;
        for (const FrameId frame : profile.frames_of(count.stack)) text += profile.frames[frame].name + ';';
        for (const std::string_view name : kind_frames(count.kind)) text += std::string(name) + ';';
        weights[text] += count.weight;
    }
    return weights;
}

Weights weights_of(const Profile& profile) {
    return weights_of(profile, profile.counts);
}

TEST_CASE("in a file of version 1, time without a CPU is moved into the gaps between a thread's samples") {
    const Folder folder;
    const std::string file = folder.add(Folder::header(0), [](format::Writer& writer) {
        for (const std::int64_t end : {1, 6, 7, 12, 13}) {
            writer.add_sample({end * ms, 0, at(writer, 1), format::no_region, SampleKind::running, 1});
        }
        writer.add_sample({13 * ms, 0, at(writer, 1), format::no_region, SampleKind::preempted, 8});
    });
    // Version 1 had no tag on its header, which changes nothing of the chunk's size.
    format::Buffer header;
    format::ChunkEncoder().encode(format::ChunkKind::header, 0, {format::encode_header(Folder::header(0))}, header);
    constexpr std::streamoff version_offset = 8;
    std::fstream(file).seekp(version_offset) << std::string("\1\0\0\0", 4) << std::string(header.begin(), header.end());
    for (std::int64_t from = 0; from < 13; ++from) {
        Selection selection;
        selection.from_ns = from * ms + ms / 2;
        std::uint64_t weight = 0;
        for (const Count& count : folder.load(selection).counts) weight += count.weight;
        CHECK(weight == static_cast<std::uint64_t>(13 - from));
    }
}

TEST_CASE("each kind of time is spelled, and --time and --threads choose among them") {
    const Folder folder;
    folder.add(Folder::header(0), [](format::Writer& writer) {
        const format::ThreadId worker = writer.add_thread({1, 2, "app", 1, 0});
        writer.add_sample(lasting(1, at(writer, 1)));
        writer.add_sample(lasting(2, format::empty_stack, SampleKind::system));
        writer.add_sample(lasting(4, at(writer, 1), SampleKind::blocked));
        writer.add_sample(lasting(8, at(writer, 1), SampleKind::preempted));
        writer.add_sample(lasting(16, format::empty_stack, SampleKind::lost));
        writer.add_sample(lasting(32, writer.truncated_root(base::Truncation::too_deep), SampleKind::running, worker));
        writer.add_sample(lasting(64, at(writer, 2), SampleKind::blocked, worker));
    });
    Selection selection;
    const Quality quality = folder.load().quality;
    CHECK(std::tuple(quality.total, quality.truncated, quality.lost) == std::tuple(51, 32, 16));
    selection.time = TimeKind::wall;
    CHECK(weights_of(folder.load(selection)) == Weights{{"app;app+0x1;", 1},
                                                        {"app;[kernel];", 2},
                                                        {"app;app+0x1;[blocked];", 4},
                                                        {"app;app+0x1;[waiting for a CPU];[blocked];", 8},
                                                        {"app;[lost];", 16},
                                                        {"app;[truncated: too deep];", 32}});
    selection.threads = ThreadChoice::all;
    CHECK(folder.load(selection).quality.total == 127);
    selection.threads = ThreadChoice::main;
    CHECK(folder.load(selection).quality.total == 31);
}

TEST_CASE("the profiler's frames vanish, anonymous code is one frame, and programs stay apart") {
    const Folder folder;
    folder.add(Folder::header(0), [](format::Writer& writer) {
        const format::ModuleId ours = writer.add_module({format::ModuleKind::profiler, "/agent.so", "", "", 0, 0});
        const format::ModuleId jit = writer.add_module({format::ModuleKind::anonymous, "", "", "", 0, 0});
        const format::StackId wrapped = writer.extend_stack(at(writer, 1), {ours, 5});
        writer.add_sample(lasting(1, writer.extend_stack(wrapped, {jit, 6})));
        writer.add_sample(lasting(2, writer.extend_stack(at(writer, 1), {jit, 7})));
        writer.add_sample(lasting(4, wrapped, SampleKind::running, writer.add_thread({1, 1, "next", 0, 0})));
    });
    CHECK(weights_of(folder.load()) == Weights{{"app;app+0x1;[anonymous code];", 3}, {"next;app+0x1;", 4}});
}

TEST_CASE("a window splits long samples on the run's clock, and windows that touch add up") {
    const Folder folder;
    for (const std::uint32_t rank : {0, 1}) {
        folder.add(Folder::header(rank, rank * (100 * ms)),
                   [&](format::Writer& writer) { writer.add_sample(lasting(500, at(writer, rank))); });
    }
    Selection before, after;
    before.to_ns = after.from_ns = 250 * ms + ms / 2;
    CHECK(weights_of(folder.load(before)) == Weights{{"app;app+0x0;", 250}, {"app;app+0x1;", 150}});
    after.ranks = base::RankList::parse("1");
    const Profile profile = folder.load(after);
    CHECK(weights_of(profile) == Weights{{"app;app+0x1;", 350}});
    std::vector<std::int64_t> times;
    profile.open_rank(0)->read_timeline([&](std::span<const TimedCount> counts) {
        times = {counts[0].begin_ns, counts[0].end_ns};
    });
    CHECK(times == std::vector{after.from_ns, 600 * ms});
}

TEST_CASE("a region selects its samples and those of the regions inside it") {
    const Folder folder;
    folder.add(Folder::header(0), [](format::Writer& writer) {
        const format::RegionId solve = writer.add_region(format::no_region, "solve");
        const std::array regions = {format::no_region, solve, writer.add_region(solve, "halo"),
                                    writer.add_region(format::no_region, "halo")};
        for (unsigned i = 0; i < regions.size(); ++i)
            writer.add_sample({0, 0, at(writer, 1), regions[i], SampleKind::running, 1U << i});
    });
    Selection selection;
    for (const auto& [region, total] : Weights{{"solve", 6}, {"halo", 12}, {"other", 0}}) {
        selection.region = region;
        CHECK(folder.load(selection).quality.total == total);
    }
}

TEST_CASE("ranks of different rates are rescaled, and shards and ranks add up to the whole") {
    const Folder folder;
    for (std::uint32_t rank = 0; rank < 7; ++rank) {
        format::Header header = Folder::header(rank);
        header.period = rank == 0 ? ms : ms * rank / 3;
        folder.add(header, [&](format::Writer& writer) {
            for (std::uint64_t i = 0; i < 300; ++i) writer.add_sample(lasting(1, at(writer, (i * 7 + rank) % 301)));
        });
    }
    const Profile whole = folder.load();
    CHECK(whole.quality.total == 300 + 100 * (1 + 2 + 3 + 4 + 5 + 6));

    Weights of_shards, of_ranks;
    for (Selection selection; selection.shard.index < 3; ++selection.shard.index) {
        selection.shard.count = 3;
        for (const auto& [stack, weight] : weights_of(folder.load(selection))) of_shards[stack] += weight;
    }
    for (std::size_t rank = 0; rank < whole.ranks.size(); ++rank) {
        for (const auto& [stack, weight] : weights_of(whole, whole.open_rank(rank)->counts()))
            of_ranks[stack] += weight;
    }
    CHECK(of_shards == weights_of(whole));
    CHECK(of_ranks == weights_of(whole));
}

TEST_CASE("ids do not depend on the number of threads") {
    const Folder folder;
    for (std::uint32_t rank = 0; rank < 16; ++rank) {
        folder.add(Folder::header(rank), [&](format::Writer& writer) {
            for (std::uint64_t i = 0; i < 200; ++i)
                writer.add_sample(lasting(1, writer.extend_stack(at(writer, i * rank % 13), {0, i})));
        });
    }
    Selection one, many;
    one.jobs = 1;
    many.jobs = 8;
    const Profile a = folder.load(one), b = folder.load(many);
    CHECK((a.frames == b.frames));
    CHECK(std::ranges::equal(a.stacks, b.stacks,
                             [](auto x, auto y) { return x.caller == y.caller && x.frame == y.frame; }));
    for (StackId id = 1; id < a.stacks.size(); ++id) REQUIRE(a.stacks[id].caller < id);
}

TEST_CASE("the principal process is the one inside MPI, not the script that waits or a busy helper") {
    const Folder folder;
    folder.add(Folder::header(0), [](format::Writer& writer) {
        const format::ModuleId mpi =
            writer.add_module({format::ModuleKind::file, "/absent/libmpi.so.40", "bb", "", 0, 0});
        const format::ThreadId helper = writer.add_thread({2, 2, "gzip", 0, 0});
        const format::ThreadId program = writer.add_thread({3, 3, "solver", 0, 600 * ms});
        writer.add_sample(lasting(1000, at(writer, 1), SampleKind::blocked));
        writer.add_sample(lasting(500, at(writer, 2), SampleKind::running, helper));
        writer.add_sample(lasting(10, writer.extend_stack(at(writer, 3), {mpi, 4}), SampleKind::running, program));
        writer.end_thread(program, 900 * ms);
    });
    const Profile profile = folder.load();
    CHECK(profile.ranks.at(0).principal_pid == 3);
    CHECK(profile.ranks.at(0).elapsed_ns == 300 * ms);
    for (const Count& count : profile.counts) CHECK(count.principal == (count.weight == 10));
}

TEST_CASE("MPI programs that run in turn all stand for the rank, and one that runs beside them does not") {
    const Folder folder;
    folder.add(Folder::header(0), [](format::Writer& writer) {
        const format::ModuleId mpi =
            writer.add_module({format::ModuleKind::file, "/absent/libmpi.so.40", "bb", "", 0, 0});
        const format::StackId in_mpi = writer.extend_stack(at(writer, 3), {mpi, 4});
        const format::ThreadId first = writer.add_thread({2, 2, "mesher", 0, 100 * ms});
        const format::ThreadId beside = writer.add_thread({3, 3, "monitor", 0, 200 * ms});
        const format::ThreadId by_exec = writer.add_thread({1, 1, "solver", 0, 600 * ms});
        writer.add_sample(lasting(600, at(writer, 1), SampleKind::blocked));
        writer.add_sample(lasting(200, in_mpi, SampleKind::running, first));
        writer.add_sample(lasting(50, in_mpi, SampleKind::running, beside));
        writer.add_sample(lasting(300, in_mpi, SampleKind::running, by_exec));
        writer.end_thread(first, 400 * ms);
    });
    const Profile profile = folder.load();
    CHECK(profile.ranks.at(0).principal_threads == std::vector{false, true, false, true});
    CHECK(profile.ranks.at(0).elapsed_ns == 700 * ms);
}

TEST_CASE("the newest run is the one that started last, whatever its name") {
    const Folder folder;
    folder.add(Folder::header(0, 5, "a"), [](format::Writer&) {});
    folder.add(Folder::header(0, 1, "b"), [](format::Writer&) {});
    Selection selection;
    CHECK(folder.load(selection).run.header.run_id == "a");
    selection.run_id = "b";
    CHECK(folder.load(selection).run.header.run_id == "b");
    selection.run_id = "c";
    CHECK_THROWS_WITH(folder.load(selection), Catch::Contains("--list-runs"));
}

TEST_CASE("counts of different events are not added up") {
    const Folder folder;
    format::Header cycles = Folder::header(1);
    cycles.event = "cycles";
    cycles.event_is_time = false;
    folder.add(Folder::header(0), [](format::Writer&) {});
    folder.add(cycles, [](format::Writer& writer) { writer.add_sample(lasting(3, at(writer, 1))); });
    CHECK_THROWS_WITH(folder.load(), Catch::Contains("counts cycles"));
    Selection selection;
    selection.ranks = base::RankList::parse("1");
    CHECK(folder.load(selection).quality.total == 3);
}

TEST_CASE("labels are frames of their own kinds, and a timed sample has its context") {
    const Folder folder;
    const std::vector<format::ContextField> fields{{format::ContextKey::turn, 3}};
    folder.add(Folder::header(0), [&](format::Writer& writer) {
        format::StackId stack = format::empty_stack;
        for (const auto& [kind, name] : {std::pair{format::ModuleKind::python, "Mesh.order"},
                                         {format::ModuleKind::generated, "jit"},
                                         {format::ModuleKind::state, "[OpenMP idle]"}}) {
            stack = writer.extend_stack(stack, {writer.add_module({kind, "/src/mesh.py", "", "", 0, 0, name}), 12});
        }
        writer.add_sample(lasting(1, stack), fields);
    });
    Selection selection;
    selection.symbols.lines = GENERATE(false, true);
    const Profile profile = folder.load(selection);
    CHECK(weights_of(profile) == Weights{{"app;py::Mesh.order:mesh.py;jit;[OpenMP idle];", 1}});
    const std::vector<FrameId> frames = profile.frames_of(profile.counts.at(0).stack);
    CHECK(profile.frames[frames[1]].line == (selection.symbols.lines ? 12 : 0));
    CHECK(profile.frames[frames[2]].kind == FrameKind::generated);
    std::vector<format::ContextField> found;
    profile.open_rank(0)->read_timeline([&](std::span<const TimedCount> samples) {
        found.assign(samples[0].context.begin(), samples[0].context.end());
    });
    CHECK((found == fields));
}

TEST_CASE("metrics go by name across ranks, and never count as time") {
    const Folder folder;
    for (const std::uint32_t rank : {0, 1}) {
        folder.add(Folder::header(rank, rank * (100 * ms)), [&](format::Writer& writer) {
            if (rank == 1) writer.add_metric({format::MetricKind::on_samples, "cycles", ""});
            format::Sample faults = lasting(7, at(writer, 2));
            faults.metric = writer.add_metric({format::MetricKind::on_samples, "faults", ""});
            writer.add_sample(faults);
            writer.add_sample(lasting(1, at(writer, 1)));
            const format::MetricId memory = writer.add_metric({format::MetricKind::level, "memory", "bytes"});
            for (const std::uint64_t time : {10, 60})
                writer.add_metric_value({memory, static_cast<std::int64_t>(time) * ms, time});
        });
    }
    CHECK(weights_of(folder.load()) == Weights{{"app;app+0x1;", 2}});
    CHECK(folder.load().metrics.size() == 3);
    Selection selection;
    selection.metric = "faults";
    CHECK(weights_of(folder.load(selection)) == Weights{{"app;app+0x2;", 14}});
    selection.from_ns = 105 * ms;
    selection.to_ns = 150 * ms;
    const Profile profile = folder.load(selection);
    CHECK(profile.quality.total == 7);
    const auto values = profile.open_rank(1)->metric_values("memory");
    REQUIRE(values.size() == 1);
    CHECK(values[0].time_ns == 110 * ms);
    selection.metric = "memory";
    CHECK_THROWS_WITH(folder.load(selection), Catch::Contains("cycles, faults"));
}

TEST_CASE("a worker's exception reaches the caller") {
    const auto fail_once = [](std::size_t index, unsigned) {
        if (index == 50) throw base::Error("fifty");
    };
    CHECK_THROWS_WITH(for_each_index(100, 4, "", fail_once), "fifty");
}

}  // namespace loading_test
