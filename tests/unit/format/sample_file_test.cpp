#include <rapidcheck.h>

#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <sstream>

#include "base/error.hpp"
#include "format/definitions.hpp"
#include "format/samples.hpp"
#include "format/writer.hpp"

namespace {

using namespace mpisample;
using namespace mpisample::format;

/// Weights by a text that spells out thread, stack, region and kind, and so does not depend on ids.
using Tally = std::map<std::string, std::uint64_t>;

template <typename Entry>
std::string spell_entry(const Contents& contents, const Entry& entry) {
    std::ostringstream text;
    text << contents.threads.at(entry.thread).tid << ' ' << int(entry.kind) << ' '
         << contents.regions.at(entry.region).name;
    StackId id = entry.stack;
    for (; !contents.stacks.at(id).is_root(); id = contents.stacks[id].caller) {
        text << ' ' << contents.modules.at(contents.stacks[id].module).path << '+' << contents.stacks[id].address;
    }
    text << ' ' << base::describe(contents.stacks[id].truncation);
    return text.str();
}

Tally tally_counts(Reader& reader) {
    Tally tally;
    reader.read_counts([&](std::span<const Count> counts) {
        for (const Count& count : counts) tally[spell_entry(reader.contents(), count)] += count.weight;
    });
    return tally;
}

Tally tally_timeline(Reader& reader) {
    Tally tally;
    reader.read_timeline([&](std::span<const Sample> samples) {
        for (const Sample& sample : samples) tally[spell_entry(reader.contents(), sample)] += sample.weight;
    });
    return tally;
}

std::uint64_t sum_of(const Tally& tally) {
    std::uint64_t total = 0;
    for (const auto& [text, weight] : tally) total += weight;
    return total;
}

bool is_within(const Tally& part, const Tally& whole) {
    return std::all_of(part.begin(), part.end(), [&](const auto& entry) {
        return whole.contains(entry.first) && entry.second <= whole.at(entry.first);
    });
}

Header example_header() {
    return {"run-1",
            3,
            8,
            "0-3",
            "srun",
            "77",
            "n1",
            100,
            {"./a.out", "x y"},
            "agent",
            "task-clock",
            true,
            1'000'000,
            1'700'000'000'000'000'000,
            "0.1.0"};
}

/// Three flushes, each with a module, a thread and stacks of its own. tests/data/version-1.mps holds the same.
Buffer example_file() {
    Writer writer(example_header());
    Buffer bytes = writer.flush(0);
    StackId outer = empty_stack;
    for (std::uint32_t part = 0; part < 3; ++part) {
        const std::int64_t now = (part + 1) * 1'000'000'000LL;
        const ModuleId module =
            writer.add_module({ModuleKind::file, "/lib/lib" + std::to_string(part), "ab12", "", 4096, 5});
        const ThreadId thread = writer.add_thread({100, 100 + part, "a.out", part, 0});
        if (part == 0) outer = writer.extend_stack(empty_stack, {module, 16});
        const StackId whole = writer.extend_stack(outer, {module, 32 + part});
        const StackId cut = writer.extend_stack(writer.truncated_root(base::Truncation::too_deep), {module, 48});
        writer.add_sample({now - 9'000'000, thread, whole});
        writer.add_sample({now - 8'000'000, thread, cut, writer.add_region(no_region, "solve")});
        writer.add_sample({now, thread, whole, no_region, SampleKind::blocked, 8});
        append(bytes, writer.flush(now));
    }
    writer.end_thread(1, 2'500'000'000);
    writer.add_note("a note");
    append(bytes, writer.finish({3'000'000'000, 7, 0}));
    return bytes;
}

void check_is_example(Reader& reader) {
    const Contents& contents = reader.contents();
    CHECK(encode_header(contents.header) == encode_header(example_header()));
    CHECK(contents.header.command.at(1) == "x y");
    CHECK(contents.modules.at(2).build_id == "ab12");
    CHECK(contents.thread_ends_ns.at(1) == 2'500'000'000);
    CHECK(contents.notes == std::vector<std::string>{"a note"});
    CHECK(contents.ending.value_or(Ending{}).exit_code == 7);
    CHECK(contents.last_time_ns == 3'000'000'000);
    const Tally tally = tally_counts(reader);
    CHECK(tally.size() == 9);
    CHECK(tally.at("102 2  /lib/lib2+34 /lib/lib0+16 whole") == 8);
    CHECK(tally.at("101 0 solve /lib/lib1+48 too deep") == 1);
    CHECK(tally == tally_timeline(reader));
    CHECK_FALSE(reader.damage());
}

Buffer with_chunk(ChunkKind kind, const Buffer& content) {
    Buffer bytes = Writer(example_header()).flush(0);
    ChunkEncoder().encode(kind, 0, {content}, bytes);
    return bytes;
}

std::string refusal_of(const Buffer& bytes) {
    try {
        const Reader reader(bytes);
    } catch (const base::Error& error) {
        return error.what();
    }
    return "";
}

}  // namespace

TEST_CASE("a file gives back what was written") {
    const Buffer bytes = example_file();
    Reader reader(bytes);
    check_is_example(reader);
}

TEST_CASE("a file of version 1 stays readable") {
    Reader reader(MPISAMPLE_TEST_DATA "/version-1.mps");
    check_is_example(reader);
}

TEST_CASE("any samples come back, in order of time within a flush, with times within an eighth of a period") {
    using Step = std::tuple<std::int32_t, std::uint8_t, std::uint64_t, std::uint32_t>;
    CHECK(rc::check([](const std::vector<Step>& steps) {
        Writer writer(example_header());
        const ModuleId module = writer.add_module({});
        for (int thread = 0; thread < 2; ++thread) writer.add_thread({});
        Buffer bytes;
        std::array<std::vector<Sample>, 2> written, read;
        std::array<std::ptrdiff_t, 2> flushed{};
        const auto sort_since_last_flush = [&] {
            for (std::size_t thread = 0; thread < 2; ++thread) {
                const auto first =
                    written[thread].begin() + std::exchange(flushed[thread], std::ssize(written[thread]));
                std::ranges::stable_sort(first, written[thread].end(), {}, &Sample::time_ns);
            }
        };
        for (const auto& [time_us, choice, address, weight] : steps) {
            const RegionId region = choice % 3 == 0 ? writer.add_region(no_region, "r") : no_region;
            const Sample sample{time_us * 1000LL,
                                choice % 2U,
                                writer.extend_stack(empty_stack, {module, address}),
                                region,
                                SampleKind(choice % 5),
                                choice % 4 == 0 ? weight + 1ULL : 1};
            writer.add_sample(written[sample.thread].emplace_back(sample));
            if (choice % 7 != 0) continue;
            append(bytes, writer.flush(0));
            sort_since_last_flush();
        }
        append(bytes, writer.finish({}));
        sort_since_last_flush();

        Reader reader(bytes);
        reader.read_timeline([&](std::span<const Sample> samples) {
            for (const Sample& sample : samples) read[sample.thread].push_back(sample);
        });
        for (std::size_t thread = 0; thread < 2; ++thread) {
            RC_ASSERT(std::ranges::equal(written[thread], read[thread], [](const Sample& a, const Sample& b) {
                return std::abs(a.time_ns - b.time_ns) <= 62'500 &&
                       std::tie(a.stack, a.region, a.kind, a.weight) == std::tie(b.stack, b.region, b.kind, b.weight);
            }));
        }
        RC_ASSERT(tally_counts(reader) == tally_timeline(reader));
    }));
}

TEST_CASE("a file cut at any length gives all that was flushed, and is known to be incomplete") {
    const Buffer bytes = example_file();
    Reader whole(bytes);
    const Tally truth = tally_counts(whole);
    std::uint64_t last_total = 0;
    for (auto end = bytes.begin(); end != bytes.end(); ++end) {
        const Buffer cut(bytes.begin(), end);
        if (const std::string refusal = refusal_of(cut); !refusal.empty()) {
            REQUIRE_THAT(refusal, Catch::Contains("incomplete"));
            REQUIRE(last_total == 0);
            continue;
        }
        Reader reader(cut);
        const Tally tally = tally_counts(reader);
        REQUIRE_FALSE(reader.contents().ending);
        REQUIRE(is_within(tally, truth));
        REQUIRE(sum_of(tally) >= last_total);
        last_total = sum_of(tally);
    }
    CHECK(last_total == sum_of(truth));
}

TEST_CASE("any one changed byte is noticed, invents nothing, and loses no sample uncounted") {
    const Buffer bytes = example_file();
    Reader whole(bytes);
    const Tally truth = tally_counts(whole);
    const int flipped_bits = GENERATE(0x01, 0xff);
    std::size_t unharmed = 0;
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        Buffer changed = bytes;
        changed[at] ^= flipped_bits;
        if (const std::string refusal = refusal_of(changed); !refusal.empty()) {
            REQUIRE_THAT(refusal, Catch::Contains("damaged"));
            continue;
        }
        Reader reader(changed);
        const Tally tally = tally_counts(reader);
        REQUIRE(reader.damage());
        REQUIRE(is_within(tally, truth));
        REQUIRE(sum_of(tally) + reader.damage().weight == sum_of(truth));
        REQUIRE(is_within(tally_timeline(reader), truth));
        unharmed += tally == truth ? 1 : 0;
    }
    CHECK(unharmed > bytes.size() / 3);  // Counts and timeline stand in for each other.
}

TEST_CASE("what follows lost definitions is still read") {
    Buffer bytes = example_file();
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    bytes.at(text.find("/lib/lib1")) ^= 1;
    Reader reader(bytes);
    const Tally tally = tally_counts(reader);
    CHECK(sum_of(tally) == 20);
    CHECK(tally.contains("102 2  /lib/lib2+34 /lib/lib0+16 whole"));
}

TEST_CASE("labels, contexts and metrics come back") {
    Writer writer(example_header());
    const ThreadId thread = writer.add_thread({});
    const ModuleId label = writer.add_module({ModuleKind::python, "mesh.py", "", "", 0, 0, "Mesh.order"});
    const StackId stack = writer.extend_stack(empty_stack, {label, 12});
    const MetricId faults = writer.add_metric({MetricKind::on_samples, "page-faults", ""});
    const MetricId memory = writer.add_metric({MetricKind::level, "resident", "bytes"});
    const std::vector<ContextField> receive{
        {ContextKey::turn, 7}, {ContextKey::previous_class, -1}, {ContextKey::turn, 2}};
    const std::vector<std::vector<ContextField>> contexts{receive, {}, receive, {{ContextKey::turn, INT64_MIN}}, {}};
    for (std::size_t i = 0; i < contexts.size(); ++i) {
        writer.add_sample({static_cast<std::int64_t>(i) * 1'000'000, thread, stack, no_region, SampleKind::running,
                           i + 1, i == 4 ? faults : sampled_event},
                          contexts[i]);
    }
    writer.add_metric_value({memory, 5, 1ULL << 40});
    const Buffer bytes = writer.finish({});

    Reader reader(bytes);
    CHECK(reader.contents().modules[label].name == "Mesh.order");
    CHECK(reader.contents().metrics[memory].unit == "bytes");
    CHECK(reader.contents().metric_values.at(0).value == 1ULL << 40);
    std::vector<std::vector<ContextField>> read;
    std::map<MetricId, std::uint64_t> timed, counted;
    reader.read_timeline([&](std::span<const Sample> samples) {
        for (const Sample& sample : samples) {
            read.emplace_back(reader.context(sample.context).begin(), reader.context(sample.context).end());
            timed[sample.metric] += sample.weight;
        }
    });
    reader.read_counts([&](std::span<const Count> counts) {
        for (const Count& count : counts) counted[count.metric] += count.weight;
    });
    CHECK(read == contexts);
    CHECK(timed == std::map<MetricId, std::uint64_t>{{sampled_event, 10}, {faults, 5}});
    CHECK(counted == timed);
    CHECK_FALSE(reader.damage());
}

TEST_CASE("foreign and newer files are named as such") {
    CHECK_THAT(refusal_of(Buffer(100, 'x')), Catch::Contains("not a sample file"));
    Buffer newer = example_file();
    newer[file_magic.size()] = 99;
    CHECK_THAT(refusal_of(newer), Catch::Contains("version 99, which is newer"));
}

TEST_CASE("unknown chunks and records are skipped") {
    Buffer bytes = with_chunk(ChunkKind{999}, {1, 2, 3});
    ChunkEncoder().encode(ChunkKind::definitions, 0, {Buffer{99, 2, 0, 0, 6, 2, 1, 'x'}}, bytes);
    const Reader reader(bytes);
    CHECK(reader.contents().notes == std::vector<std::string>{"x"});
    CHECK_FALSE(reader.damage());
}

TEST_CASE("sound checksums do not make nonsense trusted") {
    const Buffer content = GENERATE(Buffer{4, 4, 1, 2, 0, 0},                    // A caller before the first stack.
                                    Buffer{4, 6, 0xff, 0xff, 0xff, 0x1f, 0, 1},  // An id that would take 1.6 GB.
                                    Buffer{5, 3, 1, 1, 0},                       // A region inside itself.
                                    Buffer{6, 3, 0xff, 0xff, 0x7f});             // A text of 2 MB.
    const Buffer bytes = with_chunk(ChunkKind::definitions, content);
    const Reader reader(bytes);
    CHECK(reader.damage());
    CHECK(reader.contents().stacks.size() == 1);
}

TEST_CASE("a second file appended to a first is not mixed in") {
    Buffer bytes = Writer(example_header()).flush(0);
    append(bytes, example_file());
    Reader reader(bytes);
    CHECK(tally_counts(reader).empty());
    CHECK(reader.damage());
}

TEST_CASE("a long recording with ever new stacks loses nothing over many epochs") {
    constexpr std::uint64_t samples = 140'000;
    Writer writer(example_header());
    const ModuleId module = writer.add_module({});
    const ThreadId thread = writer.add_thread({});
    for (std::uint64_t address = 1; address <= samples; ++address) {
        writer.add_sample(
            {0, thread, writer.extend_stack(writer.extend_stack(empty_stack, {module, 0}), {module, address})});
    }
    const Buffer bytes = writer.flush(0);
    Reader reader(bytes);
    std::uint64_t addresses = 0;
    reader.read_counts([&](std::span<const Count> counts) {
        for (const Count& count : counts) {
            const StackNode& node = reader.contents().stacks[count.stack];
            if (node.depth == 2) addresses += node.address * count.weight;
        }
    });
    CHECK(addresses == samples * (samples + 1) / 2);
}

TEST_CASE("extension records keep their order, and only the wanted kinds come") {
    Writer writer(example_header());
    std::mt19937 random(1);
    Buffer large(300'000);
    std::generate(large.begin(), large.end(), random);
    const std::vector<std::pair<std::uint32_t, Buffer>> wanted = {{9, {1}}, {9, {}}, {2, large}, {9, {3}}};
    for (const auto& [kind, payload] : wanted) {
        writer.add_extension(kind, payload);
        if (kind == 2) writer.add_extension(5, payload);
    }
    const Buffer bytes = writer.finish({});
    Reader reader(bytes);
    std::vector<std::pair<std::uint32_t, Buffer>> read;
    reader.read_extensions(std::array{2U, 9U}, [&](std::uint32_t kind, base::Bytes payload) {
        read.emplace_back(kind, Buffer(payload.begin(), payload.end()));
    });
    CHECK((read == wanted));
    CHECK(reader.has_extension(5));
    CHECK_FALSE(reader.has_extension(6));
}

TEST_CASE("rates are read back, but for those of a trigger that is not known") {
    Writer writer(example_header());
    writer.add_rate({Trigger::cpu_timer, 10'000'000});
    writer.add_rate({Trigger{9}, 5});
    const Buffer bytes = writer.flush(0);
    const Reader reader(bytes);
    CHECK(reader.contents().rates == std::vector<Rate>{{Trigger::cpu_timer, 10'000'000}});
    CHECK_FALSE(reader.damage());
}
