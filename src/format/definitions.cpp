#include "format/definitions.hpp"

namespace mpisample::format {
namespace {

template <typename Value>
void define_at(std::vector<Value>& values, std::uint32_t id, Value value) {
    values.resize(id);
    values.push_back(std::move(value));
}

/// As many of the words as keep the header well within its limit.
std::size_t words_that_fit(const std::vector<std::string>& words) {
    std::size_t count = 0;
    for (std::size_t size = 0; count < words.size() && size < limit::text; ++count) size += words[count].size() + 1;
    return count;
}

}  // namespace

Buffer encode_header(const Header& header) {
    Buffer out;
    put_text(out, header.run_id);
    put_number(out, header.rank);
    put_number(out, header.world_size);
    put_text(out, header.chosen_ranks);
    put_text(out, header.launcher);
    put_text(out, header.job_id);
    put_text(out, header.host);
    put_number(out, header.pid);
    const std::size_t words = words_that_fit(header.command);
    put_number(out, words);
    for (std::size_t word = 0; word < words; ++word) put_text(out, header.command[word]);
    put_text(out, header.engine);
    put_text(out, header.event);
    put_number(out, header.event_is_time ? 1 : 0);
    put_number(out, std::clamp<std::uint64_t>(header.period, 1, limit::time_ns));
    put_number(out, std::clamp<std::int64_t>(header.start_unix_ns, 0, limit::start_unix_ns));
    put_text(out, header.writer_version);
    return out;
}

std::optional<Header> decode_header(base::Bytes content) {
    FieldReader fields(content);
    Header header;
    header.run_id = fields.text();
    header.rank = fields.number32();
    header.world_size = fields.number32();
    header.chosen_ranks = fields.text();
    header.launcher = fields.text();
    header.job_id = fields.text();
    header.host = fields.text();
    header.pid = fields.number32();
    header.command.resize(fields.number(limit::text));
    for (std::string& word : header.command) word = fields.text();
    header.engine = fields.text();
    header.event = fields.text();
    header.event_is_time = fields.number(1) != 0;
    header.period = fields.number(limit::time_ns);
    header.start_unix_ns = static_cast<std::int64_t>(fields.number(limit::start_unix_ns));
    header.writer_version = fields.text();
    if (!fields.ok() || header.period == 0) return std::nullopt;
    return header;
}

Buffer encode_ending(const Ending& ending) {
    Buffer out;
    put_time(out, ending.time_ns);
    put_signed(out, ending.exit_code);
    put_signed(out, ending.signal);
    return out;
}

std::optional<Ending> decode_ending(base::Bytes content) {
    FieldReader fields(content);
    const Ending ending{fields.time(), static_cast<int>(fields.signed_number()),
                        static_cast<int>(fields.signed_number())};
    return fields.ok() ? std::optional(ending) : std::nullopt;
}

void DefinitionEncoder::add_module(ModuleId id, const Module& module) {
    Buffer fields;
    put_number(fields, id);
    put_number(fields, static_cast<std::uint8_t>(module.kind));
    put_text(fields, module.path);
    put_text(fields, module.build_id);
    put_text(fields, module.content_id);
    put_number(fields, module.load_bias);
    put_time(fields, module.first_seen_ns);
    if (is_label(module.kind)) put_text(fields, module.name);
    add_record(RecordKind::module, fields);
}

void DefinitionEncoder::add_thread(ThreadId id, const Thread& thread) {
    Buffer fields;
    put_number(fields, id);
    put_number(fields, thread.pid);
    put_number(fields, thread.tid);
    put_text(fields, thread.program);
    put_number(fields, thread.number);
    put_time(fields, thread.start_ns);
    add_record(RecordKind::thread, fields);
}

void DefinitionEncoder::end_thread(ThreadId id, std::int64_t time_ns) {
    Buffer fields;
    put_number(fields, id);
    put_time(fields, time_ns);
    add_record(RecordKind::thread_end, fields);
}

void DefinitionEncoder::add_region(RegionId id, RegionId parent, std::string_view name) {
    Buffer fields;
    put_number(fields, id);
    put_number(fields, parent);
    put_text(fields, name);
    add_record(RecordKind::region, fields);
}

void DefinitionEncoder::add_metric(MetricId id, const Metric& metric) {
    Buffer fields;
    put_number(fields, id);
    put_number(fields, static_cast<std::uint8_t>(metric.kind));
    put_text(fields, metric.name);
    put_text(fields, metric.unit);
    add_record(RecordKind::metric, fields);
}

void DefinitionEncoder::add_metric_value(const MetricValue& value) {
    Buffer fields;
    put_number(fields, value.metric);
    put_time(fields, value.time_ns);
    put_number(fields, value.value);
    add_record(RecordKind::metric_value, fields);
}

void DefinitionEncoder::add_note(std::string_view text) {
    Buffer fields;
    put_text(fields, text);
    add_record(RecordKind::note, fields);
}

void DefinitionEncoder::add_rate(Rate rate) {
    Buffer fields;
    put_number(fields, static_cast<std::uint8_t>(rate.trigger));
    put_number(fields, std::clamp<std::int64_t>(rate.interval_ns, 1, limit::time_ns));
    add_record(RecordKind::rate, fields);
}

void DefinitionEncoder::add_progress(std::int64_t time_ns) {
    Buffer fields;
    put_time(fields, time_ns);
    add_record(RecordKind::progress, fields);
}

void DefinitionEncoder::add_delivery_delay(std::int64_t delay_ns) {
    Buffer fields;
    put_time(fields, delay_ns);
    add_record(RecordKind::delivery_delay, fields);
}

void DefinitionEncoder::add_stack(StackId id, StackId caller, Frame frame) {
    if (stacks_.empty()) put_number(stacks_, id);
    put_number(stacks_, id - caller);
    put_number(stacks_, frame.module);
    put_number(stacks_, addresses_.encode(frame));
}

void DefinitionEncoder::add_root(StackId id, base::Truncation reason) {
    if (stacks_.empty()) put_number(stacks_, id);
    put_number(stacks_, 0);
    put_number(stacks_, static_cast<std::uint8_t>(reason));
}

Buffer DefinitionEncoder::take() {
    if (!stacks_.empty()) add_record(RecordKind::stacks, stacks_);
    stacks_.clear();
    addresses_ = {};
    return std::exchange(records_, {});
}

void DefinitionEncoder::add_record(RecordKind kind, const Buffer& fields) {
    put_number(records_, static_cast<std::uint8_t>(kind));
    put_bytes(records_, fields);
}

Definitions::Definitions() : sound_regions_{1}, sound_metrics_{1} {
    contents.metrics.emplace_back();
    contents.stacks.push_back({.sound = true});
    contents.regions.emplace_back();
}

bool Definitions::decode(base::Bytes content, std::uint64_t damaged_bytes) {
    constexpr std::uint64_t most_ids_in_a_byte = 1024;  // Deep recursion compresses very well.
    skippable_ids_ = damaged_bytes * most_ids_in_a_byte;
    decoded_bytes_ += content.size();
    if (decoded_bytes_ > limit::all_definitions) return false;

    for (FieldReader records(content); records.remaining() != 0;) {
        const std::uint64_t kind = records.uleb128();
        FieldReader fields(records.bytes());
        if (!records.ok() || !decode_record(kind, fields)) return false;
    }
    return true;
}

bool Definitions::decode_record(std::uint64_t kind, FieldReader& fields) {
    if (kind > UINT8_MAX) return true;
    switch (static_cast<RecordKind>(kind)) {
        case RecordKind::module: return decode_module(fields);
        case RecordKind::thread: return decode_thread(fields);
        case RecordKind::thread_end: return decode_thread_end(fields);
        case RecordKind::stacks: return decode_stacks(fields);
        case RecordKind::region: return decode_region(fields);
        case RecordKind::metric: return decode_metric(fields);
        case RecordKind::metric_value: return decode_metric_value(fields);
        case RecordKind::rate: return decode_rate(fields);
        case RecordKind::note:
            if (std::string note = fields.text(); fields.ok() && contents.notes.size() < limit::notes) {
                contents.notes.push_back(std::move(note));
            }
            break;
        case RecordKind::progress: contents.last_time_ns = std::max(contents.last_time_ns, fields.time()); break;
        case RecordKind::delivery_delay: contents.delivery_delay_ns = fields.time(); break;
    }
    return fields.ok();
}

bool Definitions::may_define(std::uint32_t id, std::size_t defined, std::uint32_t limit) {
    if (id < defined || id >= limit || skipped_ids_ + (id - defined) > skippable_ids_) return false;
    skipped_ids_ += id - defined;
    return true;
}

bool Definitions::decode_module(FieldReader& fields) {
    const ModuleId id = fields.number32();
    const auto kind = static_cast<ModuleKind>(fields.number(UINT8_MAX));
    Module module{kind, fields.text(), fields.text(), fields.text(), fields.uleb128(), fields.time()};
    if (kind > ModuleKind::state) module.kind = ModuleKind::anonymous;
    if (is_label(module.kind)) module.name = fields.text();
    if (!fields.ok() || !may_define(id, contents.modules.size(), limit::modules)) return false;
    define_at(contents.modules, id, std::move(module));
    define_at<std::uint8_t>(sound_modules_, id, 1);
    return true;
}

bool Definitions::decode_thread(FieldReader& fields) {
    const ThreadId id = fields.number32();
    Thread thread{fields.number32(), fields.number32(), fields.text(), fields.number32(), fields.time()};
    if (!fields.ok() || !may_define(id, contents.threads.size(), limit::threads)) return false;
    define_at(contents.threads, id, std::move(thread));
    define_at(contents.thread_ends_ns, id, {});
    define_at<std::uint8_t>(sound_threads_, id, 1);
    return true;
}

bool Definitions::decode_thread_end(FieldReader& fields) {
    const ThreadId id = fields.number32();
    const std::int64_t time_ns = fields.time();
    if (fields.ok() && is_set(sound_threads_, id)) contents.thread_ends_ns[id] = time_ns;
    return fields.ok();
}

bool Definitions::decode_region(FieldReader& fields) {
    const RegionId id = fields.number32();
    Region region{fields.number32(), fields.text()};
    if (!fields.ok() || region.parent >= id || !may_define(id, contents.regions.size(), limit::regions)) return false;
    define_at<std::uint8_t>(sound_regions_, id, is_set(sound_regions_, region.parent));
    define_at(contents.regions, id, std::move(region));
    return true;
}

bool Definitions::decode_metric(FieldReader& fields) {
    const MetricId id = fields.number32();
    Metric metric{static_cast<MetricKind>(fields.number(UINT8_MAX)), fields.text(), fields.text()};
    if (!fields.ok() || !may_define(id, contents.metrics.size(), limit::metrics)) return false;
    define_at(contents.metrics, id, std::move(metric));
    define_at<std::uint8_t>(sound_metrics_, id, 1);
    return true;
}

bool Definitions::decode_metric_value(FieldReader& fields) {
    const MetricValue value{fields.number32(), fields.time(), fields.uleb128()};
    if (fields.ok() && is_set(sound_metrics_, value.metric)) contents.metric_values.push_back(value);
    return fields.ok();
}

bool Definitions::decode_rate(FieldReader& fields) {
    const Rate rate{static_cast<Trigger>(fields.number(UINT8_MAX)),
                    static_cast<std::int64_t>(fields.number(limit::time_ns))};
    if (!fields.ok() || rate.interval_ns == 0) return false;
    if (rate.trigger <= Trigger::cpu_timer && contents.rates.size() < limit::rates) contents.rates.push_back(rate);
    return true;
}

bool Definitions::decode_stacks(FieldReader& fields) {
    std::vector<StackNode>& stacks = contents.stacks;
    const StackId first = fields.number32();
    if (!fields.ok() || !may_define(first, stacks.size(), limit::stacks)) return false;
    stacks.resize(first);

    for (AddressSteps addresses; fields.remaining() != 0;) {
        StackNode node;
        if (const std::uint64_t distance = fields.number(stacks.size()); distance == 0) {
            node.truncation = static_cast<base::Truncation>(fields.number(UINT8_MAX));
            node.sound = true;
        } else {
            node.caller = static_cast<StackId>(stacks.size() - distance);
            node.module = fields.number32();
            node.address = addresses.decode(node.module, fields.uleb128());
            const StackNode& caller = stacks[node.caller];
            node.depth = caller.depth + 1;
            node.truncation = caller.truncation;
            node.sound = caller.sound && node.depth <= limit::depth && is_set(sound_modules_, node.module);
        }
        if (!fields.ok() || stacks.size() == limit::stacks) return false;
        stacks.push_back(node.sound ? node : StackNode{});
    }
    return true;
}

}  // namespace mpisample::format
