#include "base/error.hpp"
#include "output/export/exports.hpp"

#ifdef MPISAMPLE_HAS_PPROF

#include <libdeflate.h>

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "analysis/costs/costs.hpp"
#include "analysis/report/shown_profile.hpp"
#include "base/numbering.hpp"
#include "output/export/rank_output.hpp"
#include "output/folded.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

using protozero::pbf_writer;

/// The field numbers of profile.proto.
namespace field {
enum Profile { sample_type = 1, sample = 2, mapping = 3, location = 4, function = 5, string_table = 6 };
enum ProfileFacts { time_nanos = 9, duration_nanos = 10, period_type = 11, period = 12, default_sample_type = 14 };
enum ValueType { type = 1, unit = 2 };
enum Sample { location_ids = 1, values = 2, label = 3 };
enum Label { key = 1, text = 2 };
enum Entity { id = 1 };
enum Mapping { mapped_file = 5, has_functions = 7 };
enum Location { mapping_id = 2, line = 4 };
enum Line { function_id = 1, line_number = 2 };
enum Function { name = 2, source_file = 4 };
}  // namespace field

/// Both gzip members and protobuf messages may be concatenated, so each rank is compressed on its own.
std::string gzipped(std::string_view bytes) {
    constexpr int fastest = 1;
    const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> state(
        libdeflate_alloc_compressor(fastest), libdeflate_free_compressor);
    if (!state) throw std::bad_alloc();
    std::string packed(libdeflate_gzip_compress_bound(state.get(), bytes.size()), '\0');
    packed.resize(libdeflate_gzip_compress(state.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
    return packed;
}

/// Frame N is location N + 1. head() numbers every string in advance, so that the ranks can be encoded in parallel.
class PprofEncoder {
public:
    explicit PprofEncoder(const analysis::ShownProfile& shown)
        : shown_(shown), profile_(shown.profile()), counters_(analysis::counter_names(profile_)) {
        std::erase(counters_, profile_.run.header.event);
        strings_.number("");
    }

    std::string head() {
        std::string bytes;
        pbf_writer message(bytes);
        add_facts(message);
        add_code(message);
        number_labels();
        for (const std::string& text : strings_.keys()) message.add_string(field::string_table, printable(text));
        return bytes;
    }

    void write_samples(std::size_t index, model::RankReader& rank, const RankWrite& write) const {
        write_counts(index, rank, std::nullopt, write);
        for (std::size_t counter = 0; counter < counters_.size(); ++counter) write_counts(index, rank, counter, write);
    }

private:
    /// Writes the samples of time, or those of one counter, with 0 for the other values. pprof adds up those of one
    /// stack.
    void write_counts(std::size_t index, model::RankReader& rank, std::optional<std::size_t> counter,
                      const RankWrite& write) const {
        constexpr std::size_t piece_size = 1 << 20, first_counter = 2;
        std::string bytes;
        std::vector<std::uint64_t> values(first_counter + counters_.size());
        for (const model::Count& count : counter ? rank.counter_counts(counters_[*counter]) : rank.counts()) {
            if (bytes.size() >= piece_size) write(gzipped(std::exchange(bytes, {})));
            pbf_writer message(bytes);
            std::vector<model::FrameId> locations = shown_.frames(count);
            if (locations.empty()) continue;
            for (auto& location : locations) ++location;
            values[counter ? first_counter + *counter : 0] = count.weight;
            values[1] = values[0] * profile_.run.header.period;
            pbf_writer sample(message, field::sample);
            sample.add_packed_uint64(field::location_ids, locations.rbegin(), locations.rend());
            sample.add_packed_uint64(field::values, values.begin(), values.end());
            add_label(sample, rank_key_, rank_labels_[index].first);
            add_label(sample, host_key_, rank_labels_[index].second);
            add_label(sample, state_key_, state_labels_[index_of(shown_.mpi().state(count))]);
            const std::uint32_t thread = rank.contents().threads[count.thread].number;
            add_label(sample, thread_key_, thread_labels_[std::min<std::size_t>(thread, numbered_threads)]);
        }
        write(gzipped(bytes));
    }

    /// Labels are strings, because pprof treats a numeric label of 0 as absent. The strings are numbered in advance, so
    /// threads from this number on share one.
    static constexpr std::size_t numbered_threads = 1024;

    static void add_label(pbf_writer& sample, std::uint32_t key, std::uint32_t text) {
        pbf_writer label(sample, field::label);
        label.add_int64(field::key, key);
        label.add_int64(field::text, text);
    }

    void add_value_type(pbf_writer& message, protozero::pbf_tag_type tag, const std::string& type, const char* unit) {
        pbf_writer value_type(message, tag);
        value_type.add_int64(field::type, strings_.number(type));
        value_type.add_int64(field::unit, strings_.number(unit));
    }

    void add_facts(pbf_writer& message) {
        const format::Header& header = profile_.run.header;
        const std::string clock = profile_.selection.time == model::TimeKind::cpu ? "cpu" : "wall";
        const std::string type = header.event_is_time ? clock : header.event;
        const char* unit = header.event_is_time ? "nanoseconds" : "count";
        add_value_type(message, field::sample_type, "samples", "count");
        add_value_type(message, field::sample_type, type, unit);
        for (const std::string& counter : counters_) add_value_type(message, field::sample_type, counter, "count");
        if (!counters_.empty()) message.add_int64(field::default_sample_type, strings_.number(type));
        add_value_type(message, field::period_type, type, unit);
        message.add_uint64(field::period, header.period);
        message.add_int64(field::time_nanos, profile_.run.start_unix_ns);
        const auto span = model::time_span(profile_);
        message.add_int64(field::duration_nanos, span.to_ns - span.from_ns);
    }

    void add_code(pbf_writer& message) {
        base::Numbering<std::string> modules;
        base::Numbering<std::pair<std::string, std::string>> functions;
        // pprof takes the first mapping for the program.
        modules.number(profile_.run.header.command.empty() ? "" : profile_.run.header.command.front());
        for (std::size_t index = 0; index < shown_.tree().frames.size(); ++index) {
            const model::Frame& frame = shown_.tree().frames[index];
            pbf_writer location(message, field::location);
            location.add_uint64(field::id, index + 1);
            location.add_uint64(field::mapping_id, frame.module.empty() || analysis::is_file_label(frame)
                                                       ? 1
                                                       : modules.number(frame.module) + 1);
            pbf_writer line(location, field::line);
            line.add_uint64(field::function_id, functions.number({frame.name, frame.file}) + 1);
            line.add_int64(field::line_number, frame.line);
        }
        for (std::size_t index = 0; index < modules.size(); ++index) {
            pbf_writer mapping(message, field::mapping);
            mapping.add_uint64(field::id, index + 1);
            mapping.add_int64(field::mapped_file, strings_.number(modules.keys()[index]));
            mapping.add_bool(field::has_functions, true);
        }
        for (std::size_t index = 0; index < functions.size(); ++index) {
            pbf_writer function(message, field::function);
            function.add_uint64(field::id, index + 1);
            function.add_int64(field::name, strings_.number(functions.keys()[index].first));
            function.add_int64(field::source_file, strings_.number(functions.keys()[index].second));
        }
    }

    void number_labels() {
        rank_key_ = strings_.number("rank");
        host_key_ = strings_.number("host");
        state_key_ = strings_.number("state");
        thread_key_ = strings_.number("thread");
        for (const model::Rank& rank : profile_.ranks) {
            const std::uint32_t number = strings_.number(std::to_string(rank.rank));
            rank_labels_.emplace_back(number, strings_.number(rank.host));
        }
        for (const auto& state : analysis::state_names)
            state_labels_.push_back(strings_.number(std::string(state.key)));
        for (std::size_t thread = 0; thread <= numbered_threads; ++thread) {
            thread_labels_.push_back(strings_.number(std::to_string(thread) + (thread == numbered_threads ? "+" : "")));
        }
    }

    const analysis::ShownProfile& shown_;
    const model::Profile& profile_;
    std::vector<std::string> counters_;
    base::Numbering<std::string> strings_;
    std::uint32_t rank_key_ = 0, host_key_ = 0, state_key_ = 0, thread_key_ = 0;
    std::vector<std::pair<std::uint32_t, std::uint32_t>> rank_labels_;
    std::vector<std::uint32_t> state_labels_, thread_labels_;
};

}  // namespace

void export_pprof(const analysis::ShownProfile& shown, const std::string& path) {
    PprofEncoder encoder(shown);
    OutputFile file(path);
    file.write(gzipped(encoder.head()));
    write_ranks(shown.profile(), file, [&](std::size_t index, model::RankReader& rank, const RankWrite& write) {
        encoder.write_samples(index, rank, write);
    });
    file.commit();
}

}  // namespace mpisample::output

#else

void mpisample::output::export_pprof(const analysis::ShownProfile&, const std::string&) {
    throw base::Error("this build cannot export to pprof; install protozero, and build mpisample again");
}

#endif
