#include "output/report/reports.hpp"

#include <unistd.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "format/writer.hpp"
#include "output/html/pages.hpp"
#include "output/table.hpp"

namespace reports_test {

using namespace mpisample;
using format::SampleKind;
using output::Json;

constexpr std::int64_t ms = 1'000'000;

/// One rank's life, in milliseconds. Its modules do not exist, so its functions are called like `app+0x1`.
class Life {
public:
    explicit Life(const format::Header& header) : writer_(header) {
        writer_.add_module({format::ModuleKind::file, "/absent/app", "aa", "", 0, 0});
        writer_.add_module({format::ModuleKind::file, "/absent/libmpi.so.40", "bb", "", 0, 0});
        writer_.add_thread({1, 1, "app", 0, 0});
    }

    void works(std::uint64_t function, std::uint64_t time) { add({0, function}, SampleKind::running, time); }
    void waits(std::uint64_t time) { add({1, 1}, SampleKind::blocked, time); }
    std::vector<std::uint8_t> end() { return writer_.finish({now_ns_, 0, 0}); }

private:
    void add(format::Frame frame, SampleKind kind, std::uint64_t time) {
        now_ns_ += static_cast<std::int64_t>(time) * ms;
        writer_.add_sample(
            {now_ns_, 0, writer_.extend_stack(format::empty_stack, frame), format::no_region, kind, time});
    }

    format::Writer writer_;
    std::int64_t now_ns_ = 0;
};

class MadeRun {
public:
    /// Each rank starts `stagger` milliseconds after the one before.
    MadeRun(std::uint32_t ranks, const std::function<void(std::uint32_t, Life&)>& live, std::int64_t stagger = 0) {
        std::filesystem::create_directories(folder_);
        for (std::uint32_t rank = 0; rank < ranks; ++rank) {
            format::Header header;
            header.run_id = "run";
            header.rank = rank;
            header.period = ms;
            header.start_unix_ns = (1'000'000 + rank * stagger) * ms;
            Life life(header);
            live(rank, life);
            const auto bytes = life.end();
            paths_.push_back(folder_ / (std::to_string(rank) + ".mps"));
            std::ofstream(paths_.back()) << std::string(bytes.begin(), bytes.end());
        }
    }
    MadeRun(const MadeRun&) = delete;
    MadeRun& operator=(const MadeRun&) = delete;
    ~MadeRun() {
        std::error_code ignored;
        std::filesystem::remove_all(folder_, ignored);
    }

    Json summary() const {
        const model::Profile profile = model::load_profile(model::find_run(paths_, {}), {});
        return Json::parse(output::summary_report(
            profile, summarize(profile, analysis::MpiStacks(profile), analysis::SummaryDepth::blame), {.json = true}));
    }

    /// With `kept_bytes`, the files are gone once they are loaded.
    std::string page(unsigned jobs, std::uint64_t kept_bytes = 0) const {
        model::Selection selection;
        selection.jobs = jobs;
        const model::Profile profile =
            model::load_profile(model::find_run(paths_, selection), selection, {.kept_bytes = kept_bytes});
        if (kept_bytes != 0) std::filesystem::remove_all(folder_);
        const analysis::MpiStacks mpi(profile);
        const analysis::Summary summary = summarize(profile, mpi, analysis::SummaryDepth::direct_waits);
        return output::run_page(profile, mpi, summary, find_details(profile, summary), {});
    }

private:
    std::filesystem::path folder_ =
        std::filesystem::temp_directory_path() / ("mpisample-reports-" + std::to_string(getpid()));
    std::vector<std::string> paths_;
};

TEST_CASE("all waiting is charged to the late rank, on the clock of the run") {
    const auto live = [](std::uint32_t rank, Life& life) {
        life.works(1, 500 - 100 * rank);
        rank == 2 ? life.works(2, 1000) : life.waits(1000);
    };
    const Json summary = MadeRun(4, live, 100).summary();
    CHECK(summary["stragglers"] == Json{2});
    CHECK(summary["blame"].size() == 1);
    CHECK(summary["blame"][0]["function"] == "app+0x2");
    CHECK(summary["blame"][0]["caused_wait_s"] == 3.0);
    CHECK(summary["ranks"][3]["mpi_wait_s"] == 1.0);
    CHECK(summary["mpi_calls"][0]["min_rank"] == 2);
    CHECK(summary["mpi_calls"][0]["mean_s"] == 0.75);
}

TEST_CASE("ranks that are late in turn are blamed, but none is a straggler") {
    const Json summary = MadeRun(2, [](std::uint32_t rank, Life& life) {
                             for (std::uint32_t step = 0; step < 1000; ++step)
                                 step % 2 == rank ? life.works(1 + rank, 1) : life.waits(1);
                         }).summary();
    CHECK(summary["stragglers"].empty());
    CHECK(summary["ranks"][0]["caused_wait_s"] == 0.5);
    CHECK(summary["ranks"][1]["caused_wait_s"] == 0.5);
}

TEST_CASE("nobody is blamed while all ranks wait") {
    const Json summary = MadeRun(3, [](std::uint32_t, Life& life) { life.waits(1000); }).summary();
    CHECK(summary["blame"].empty());
    CHECK_THAT(summary["verdict"], Catch::Contains("all at once"));
}

TEST_CASE("the page joins rare stacks, and is the same on any number of threads") {
    const MadeRun run(8, [](std::uint32_t rank, Life& life) {
        for (std::uint64_t step = 0; step < 2500; ++step) life.works(2500 * rank + step, 1), life.waits(1 + rank % 2);
    });
    const std::string page = run.page(1);
    CHECK(page.find("[rare callees]") != std::string::npos);
    CHECK(page.size() < 2'000'000);
    CHECK((page == run.page(3)));
}

TEST_CASE("the page needs no file after loading, even if the run is too large for memory") {
    const MadeRun run(4, [](std::uint32_t rank, Life& life) { rank == 2 ? life.works(2, 1000) : life.waits(1000); });
    const std::string page = run.page(1);
    CHECK((page == run.page(2, GENERATE(1, 1 << 20))));
}

TEST_CASE("each rank that the page's text names has a row of its own") {
    const std::string page = MadeRun(600, [](std::uint32_t rank, Life& life) {
                                 rank == 377 ? life.works(2, 1000) : life.waits(1000);
                             }).page(1);
    CHECK(page.find("Rank 377 is a straggler") != std::string::npos);
    CHECK(page.find(R"({"first":377,"end":378,"named":true,"late":true})") != std::string::npos);
}

TEST_CASE("a table is aligned as text and keyed as JSON") {
    using output::ColumnKind;
    const output::Table table{"Title",
                              {{"time_s", "time", ColumnKind::seconds}, {"name", "name"}, {"", "note"}},
                              {{1.5, "größe", "a"}, {0.002, "b\n", {}}}};
    CHECK(to_text(table) == "Title\n     time  name   note\n  1.500 s  größe  a\n   2.0 ms  b\\x0a\n");
    CHECK(to_json(table).dump() == R"([{"time_s":1.5,"name":"größe"},{"time_s":0.002,"name":"b\\x0a"}])");
}

}  // namespace reports_test
