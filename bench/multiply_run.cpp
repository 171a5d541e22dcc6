// Makes a large run out of a real one, through the real writer. Each rank replays random stretches of a recorded
// rank, so it has its own counts, its own order of stacks and its own load addresses.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "format/reader.hpp"
#include "format/writer.hpp"
#include "model/parallel.hpp"
#include "model/run.hpp"
#include "output/output_file.hpp"

namespace {

using namespace mpisample;
namespace fs = std::filesystem;

struct Plan {
    fs::path folder;
    std::string run_id;
    std::uint32_t ranks = 0;
    std::int64_t duration_ns = 0;
};

struct Recorded {
    format::Contents contents;
    std::vector<format::Sample> samples;  ///< In order of time.
};

Recorded load_recorded(const model::RunFile& file) {
    format::Reader reader(file.path, file.size);
    Recorded recorded{reader.contents(), {}};
    reader.read_timeline([&](std::span<const format::Sample> batch) {
        recorded.samples.insert(recorded.samples.end(), batch.begin(), batch.end());
    });
    std::stable_sort(recorded.samples.begin(), recorded.samples.end(),
                     [](auto& a, auto& b) { return a.time_ns < b.time_ns; });
    if (recorded.samples.empty() || recorded.samples.front().time_ns == recorded.samples.back().time_ns) {
        throw base::Error(file.path + " is too short to be a model. Record a longer run.");
    }
    return recorded;
}

class Replay {
public:
    Replay(const Recorded& recorded, const Plan& plan, std::uint32_t rank)
        : recorded_(recorded),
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
    }

    /// Flushes as the recorder does, every half to whole second.
    void write(std::int64_t duration_ns, output::OutputFile& file) {
        constexpr std::int64_t half_second = base::ns_per_second / 2;
        const auto append = [&](const std::vector<std::uint8_t>& bytes) {
            file.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
        };
        for (std::int64_t now_ns = 0; now_ns < duration_ns;) {
            append(writer_.flush(now_ns));
            const std::int64_t end_ns = std::min(duration_ns, now_ns + half_second + below(half_second));
            while (now_ns < end_ns) now_ns = replay_stretch(now_ns, end_ns);
        }
        append(writer_.finish({duration_ns, 0, 0}));
    }

private:
    static format::Header header_for(const Recorded& recorded, const Plan& plan, std::uint32_t rank) {
        constexpr std::uint32_t ranks_per_host = 128;
        format::Header header = recorded.contents.header;
        header.run_id = plan.run_id;
        header.rank = rank;
        header.world_size = plan.ranks;
        header.chosen_ranks.clear();
        header.host = fmt::format("n{}", rank / ranks_per_host);
        return header;
    }

    std::int64_t below(std::int64_t bound) {
        return std::uniform_int_distribution<std::int64_t>(0, bound - 1)(random_);
    }

    /// Gives the time that it reached.
    std::int64_t replay_stretch(std::int64_t now_ns, std::int64_t end_ns) {
        const std::int64_t first_ns = recorded_.samples.front().time_ns, last_ns = recorded_.samples.back().time_ns;
        const std::int64_t from_ns = first_ns + below(last_ns - first_ns);
        const std::int64_t length_ns = std::min(end_ns - now_ns, last_ns - from_ns);
        const auto after = [&](std::int64_t time_ns) {
            return std::ranges::upper_bound(recorded_.samples, time_ns, {}, &format::Sample::time_ns);
        };
        for (format::Sample sample : std::span(after(from_ns), after(from_ns + length_ns))) {
            sample.time_ns += now_ns - from_ns;
            sample.stack = own_stack(sample.stack);
            sample.context = 0;
            writer_.add_sample(sample);
        }
        return now_ns + length_ns;
    }

    format::StackId own_stack(format::StackId id) {
        const format::StackNode& node = recorded_.contents.stacks[id];
        if (node.is_root()) return writer_.truncated_root(node.truncation);
        if (stacks_[id] == format::empty_stack)
            stacks_[id] = writer_.extend_stack(own_stack(node.caller), {node.module, node.address});
        return stacks_[id];
    }

    const Recorded& recorded_;
    std::mt19937_64 random_;
    format::Writer writer_;
    std::vector<format::StackId> stacks_;
};

void multiply(const std::string& source, const Plan& plan) {
    constexpr std::uint32_t ranks_per_folder = 1000;
    const model::Run run = model::find_run({source}, {});
    std::vector<Recorded> sources(run.files.size());
    std::transform(run.files.begin(), run.files.end(), sources.begin(), load_recorded);

    if (!fs::create_directories(plan.folder)) throw base::Error(plan.folder.native() + " is there already.");
    if (const fs::path binaries = fs::path(run.folders.front()) / "binaries"; fs::exists(binaries)) {
        fs::copy(binaries, plan.folder / "binaries", fs::copy_options::recursive);
    }
    model::for_each_index(plan.ranks, 0, "writing ranks", [&](std::size_t rank, unsigned) {
        const fs::path group = plan.folder / fmt::format("ranks-{}", rank - rank % ranks_per_folder);
        fs::create_directory(group);
        output::OutputFile file(group / fmt::format("rank-{}.mps", rank));
        Replay(sources[rank % sources.size()], plan, static_cast<std::uint32_t>(rank)).write(plan.duration_ns, file);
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
