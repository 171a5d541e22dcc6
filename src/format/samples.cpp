#include "format/samples.hpp"

#include <tuple>

namespace mpisample::format {
namespace {

// The bits of a value in the `details` column: weight << 4 | whether a new region id follows << 3 | kind.
constexpr std::uint64_t kind_mask = 7;
constexpr std::uint64_t region_flag = 8;
constexpr unsigned weight_shift = 4;

/// A sample kind that only a newer writer knows is read as lost time, without a stack.
SampleKind known_kind(std::uint64_t kind, StackId& stack) {
    if (kind < sample_kind_count) return static_cast<SampleKind>(kind);
    stack = empty_stack;
    return SampleKind::lost;
}

std::int64_t nearest_tick(std::int64_t time_ns, std::int64_t tick_ns) {
    const std::int64_t half = time_ns < 0 ? -tick_ns / 2 : tick_ns / 2;
    return std::clamp((clamp_time(time_ns) + half) / tick_ns, -limit::time_ns / tick_ns, limit::time_ns / tick_ns);
}

/// The longest prefix of `values` in which all have the same `key`.
template <typename Value, typename Key>
std::span<const Value> leading_group(std::span<const Value> values, Key key) {
    const auto differs = [&](const Value& value) { return key(value) != key(values.front()); };
    return {values.begin(), std::find_if(values.begin(), values.end(), differs)};
}

template <typename Column>
struct SampleColumns {
    Column groups, steps, low_stacks, high_stacks, details;
};

void encode_thread(std::span<const Sample> samples, std::int64_t tick_ns, SampleColumns<Buffer>& columns) {
    std::int64_t tick = nearest_tick(samples.front().time_ns, tick_ns);
    put_number(columns.groups, samples.front().thread);
    put_number(columns.groups, samples.size());
    put_signed(columns.groups, tick);

    RegionId region = no_region;
    for (const Sample& sample : samples) {
        const std::int64_t last_tick = std::exchange(tick, nearest_tick(sample.time_ns, tick_ns));
        const bool new_region = std::exchange(region, sample.region) != sample.region;
        const bool detailed = new_region || sample.weight != 1 || sample.kind != SampleKind::running;
        put_number(columns.steps, zigzag(tick - last_tick) << 1 | (detailed ? 1 : 0));
        columns.low_stacks.push_back(static_cast<std::uint8_t>(sample.stack));
        put_number(columns.high_stacks, sample.stack >> 8);
        if (!detailed) continue;
        const auto kind = static_cast<std::uint8_t>(sample.kind);
        put_number(columns.details, sample.weight << weight_shift | (new_region ? region_flag : 0) | kind);
        if (new_region) put_number(columns.details, region);
    }
}

bool decode_thread(SampleColumns<FieldReader>& columns, std::int64_t tick_ns, std::vector<Sample>& samples) {
    const ThreadId thread = columns.groups.number32();
    const std::uint64_t count =
        columns.groups.number(std::min(columns.low_stacks.remaining(), limit::chunk_entries - samples.size()));
    std::int64_t tick = columns.groups.time();
    const std::int64_t last_tick = limit::time_ns / tick_ns;

    RegionId region = no_region;
    for (const std::uint8_t low_stack : columns.low_stacks.take(count)) {
        const std::uint64_t step = columns.steps.uleb128();
        tick += unzigzag(step >> 1);
        if (tick < -last_tick || tick > last_tick) return false;
        Sample& sample = samples.emplace_back();
        sample.time_ns = tick * tick_ns;
        sample.thread = thread;
        sample.stack = static_cast<StackId>(columns.high_stacks.number(UINT32_MAX >> 8) << 8 | low_stack);
        sample.region = region;
        if ((step & 1) == 0) continue;
        const std::uint64_t details = columns.details.uleb128();
        sample.kind = known_kind(details & kind_mask, sample.stack);
        sample.weight = columns.details.checked(details >> weight_shift, limit::weight);
        if ((details & region_flag) != 0) sample.region = region = columns.details.number32();
    }
    return columns.groups.ok() && columns.steps.ok() && columns.high_stacks.ok() && columns.details.ok();
}

/// The sparse columns of metrics and of contexts. Only a sample that has such a value gets an entry: its distance from
/// the previous such sample, and then the value.
std::pair<Buffer, Buffer> encode_rare_columns(std::span<const Sample> samples, const Contexts& contexts) {
    Buffer metrics, fields;
    std::size_t last_metric = 0, last_context = 0;
    std::array<std::uint64_t, 256> last_values{};
    for (std::size_t index = 0; index < samples.size(); ++index) {
        const Sample& sample = samples[index];
        if (sample.metric != sampled_event) {
            put_number(metrics, index - std::exchange(last_metric, index));
            put_number(metrics, sample.metric);
        }
        if (sample.context == 0) continue;
        const bool repeats =
            !fields.empty() && std::ranges::equal(contexts[sample.context], contexts[samples[last_context].context]);
        put_number(fields, index - std::exchange(last_context, index));
        put_number(fields, repeats ? 0 : contexts[sample.context].size());
        for (const auto& [key, value] : repeats ? Context() : contexts[sample.context]) {
            const auto number = static_cast<std::uint8_t>(key);
            fields.push_back(number);
            const std::uint64_t last = std::exchange(last_values[number], static_cast<std::uint64_t>(value));
            put_signed(fields, static_cast<std::int64_t>(last_values[number] - last));
        }
    }
    return {metrics, fields};
}

bool decode_metrics(FieldReader column, std::span<Sample> samples) {
    for (std::uint64_t index = 0; column.remaining() != 0;) {
        index += column.number32();
        if (index >= samples.size()) return false;
        samples[index].metric = column.number32();
    }
    return column.ok();
}

bool decode_contexts(FieldReader column, std::span<Sample> samples, Contexts& contexts) {
    std::array<std::uint64_t, 256> last_values{};
    std::vector<ContextField> fields;
    std::uint32_t number = 0;
    for (std::uint64_t index = 0; column.remaining() != 0;) {
        index += column.number32();
        fields.resize(column.number(std::min(limit::context_fields, column.remaining())));
        for (ContextField& field : fields) {
            const auto key = column.read<std::uint8_t>();
            last_values[key] += static_cast<std::uint64_t>(column.signed_number());
            field = {static_cast<ContextKey>(key), static_cast<std::int64_t>(last_values[key])};
        }
        if (index >= samples.size()) return false;
        samples[index].context = number = fields.empty() ? number : contexts.add(fields);
    }
    return column.ok();
}

/// The start of a chunk's content, which gives the size of each column.
Buffer column_sizes(std::initializer_list<base::Bytes> columns) {
    Buffer sizes;
    put_number(sizes, columns.size());
    for (const base::Bytes column : columns) put_number(sizes, column.size());
    return sizes;
}

/// A newer writer may add columns at the end, and an older one has only the `required`.
bool split_columns(base::Bytes content, std::size_t required, std::initializer_list<FieldReader*> columns) {
    FieldReader fields(content);
    const std::uint64_t count = fields.number(UINT8_MAX);
    FieldReader sizes = fields;
    for (std::uint64_t column = 0; column < count; ++column) fields.uleb128();
    for (FieldReader* column : std::span(columns).first(std::min(count, columns.size())))
        *column = FieldReader(fields.take(sizes.uleb128()));
    return fields.ok() && count >= required;
}

}  // namespace

std::uint32_t Contexts::add(Context context) {
    const auto last = static_cast<std::uint32_t>(ends_.size() - 1);
    if (context.empty()) return 0;
    if (std::ranges::equal(context, (*this)[last])) return last;
    fields_.insert(fields_.end(), context.begin(), context.end());
    ends_.push_back(fields_.size());
    return last + 1;
}

Context Contexts::operator[](std::uint32_t number) const {
    return number == 0 ? Context() : Context(fields_).subspan(ends_[number - 1], ends_[number] - ends_[number - 1]);
}

void Contexts::clear() {
    fields_.clear();
    ends_.resize(1);
}

void encode_timeline(std::vector<Sample>& samples, const Contexts& contexts, std::int64_t tick_ns, std::uint32_t epoch,
                     ChunkEncoder& encoder, Buffer& out) {
    std::ranges::stable_sort(samples, {},
                             [](const Sample& sample) { return std::pair(sample.thread, sample.time_ns); });
    SampleColumns<Buffer> columns;
    put_number(columns.groups, tick_ns);
    for (std::span<const Sample> rest = samples; !rest.empty();) {
        const auto group = leading_group(rest, [](const Sample& sample) { return sample.thread; });
        encode_thread(group, tick_ns, columns);
        rest = rest.subspan(group.size());
    }
    const auto& [groups, steps, low_stacks, high_stacks, details] = columns;
    const auto [metrics, fields] = encode_rare_columns(samples, contexts);
    Buffer start = column_sizes({groups, steps, low_stacks, high_stacks, details, metrics, fields});
    append(start, groups);
    encoder.encode(ChunkKind::timeline, epoch, {start, steps, low_stacks, high_stacks, details, metrics, fields}, out);
}

bool decode_timeline(base::Bytes content, std::vector<Sample>& samples, Contexts& contexts) {
    samples.clear();
    contexts.clear();
    FieldReader metrics, fields;
    SampleColumns<FieldReader> columns;
    auto& [groups, steps, low_stacks, high_stacks, details] = columns;
    if (!split_columns(content, 5, {&groups, &steps, &low_stacks, &high_stacks, &details, &metrics, &fields}))
        return false;
    const auto tick_ns = static_cast<std::int64_t>(groups.number(limit::time_ns));
    if (tick_ns == 0) return false;
    while (groups.remaining() != 0) {
        if (!decode_thread(columns, tick_ns, samples)) return false;
    }
    return decode_metrics(metrics, samples) && decode_contexts(fields, samples, contexts);
}

void encode_counts(std::vector<Count>& counts, std::uint32_t epoch, ChunkEncoder& encoder, Buffer& out) {
    const auto group_of = [](const Count& count) {
        return std::tuple(count.thread, count.region, count.kind, count.metric);
    };
    std::sort(counts.begin(), counts.end(), [&](const Count& a, const Count& b) {
        return std::pair(group_of(a), a.stack) < std::pair(group_of(b), b.stack);
    });
    Buffer groups, stacks, weights, metrics;
    for (std::span<const Count> rest = counts; !rest.empty();) {
        const auto group = leading_group(rest, group_of);
        put_number(groups, group.front().thread);
        put_number(groups, group.front().region);
        put_number(groups, static_cast<std::uint8_t>(group.front().kind));
        put_number(groups, group.size());
        put_number(metrics, group.front().metric);
        StackId last = empty_stack;
        for (const Count& count : group) {
            put_number(stacks, count.stack - std::exchange(last, count.stack));
            put_number(weights, count.weight);
        }
        rest = rest.subspan(group.size());
    }
    Buffer start = column_sizes({groups, stacks, weights, metrics});
    append(start, groups);
    encoder.encode(ChunkKind::counts, epoch, {start, stacks, weights, metrics}, out);
}

bool decode_counts(base::Bytes content, std::vector<Count>& counts) {
    counts.clear();
    FieldReader groups, stacks, weights, metrics;
    if (!split_columns(content, 3, {&groups, &stacks, &weights, &metrics})) return false;
    counts.reserve(std::min(stacks.remaining(), limit::chunk_entries));
    while (groups.remaining() != 0) {
        const ThreadId thread = groups.number32();
        const RegionId region = groups.number32();
        const std::uint64_t kind = groups.uleb128();
        const MetricId metric = metrics.remaining() != 0 ? metrics.number32() : sampled_event;
        StackId stack = empty_stack;
        for (auto left = groups.number(std::min(stacks.remaining(), limit::chunk_entries - counts.size())); left != 0;
             --left) {
            stack += stacks.number32();
            Count& count = counts.emplace_back(Count{thread, stack, region, {}, weights.uleb128(), metric});
            count.kind = known_kind(kind, count.stack);
        }
    }
    return groups.ok() && stacks.ok() && weights.ok();
}

}  // namespace mpisample::format
