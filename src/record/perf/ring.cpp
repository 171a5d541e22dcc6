#include "record/perf/ring.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>
#include <ctime>

#include "base/byte_reader.hpp"
#include "record/perf/event.hpp"

// The layout of the records is that of perf_event_open(2), "MMAP layout".

namespace mpisample::record::perf {
namespace {

constexpr std::size_t largest_stack_copy = 65528;
constexpr std::size_t fewest_samples_in_ring = 4;
constexpr std::size_t sample_overhead = 512;

std::span<const std::uint64_t> take_words(base::ByteReader& reader, std::uint64_t count) {
    const base::Bytes bytes = reader.take(count * sizeof(std::uint64_t));
    return {reinterpret_cast<const std::uint64_t*>(bytes.data()), bytes.size() / sizeof(std::uint64_t)};
}

MapRecord parse_map(base::ByteReader reader) {
    MapRecord map;
    reader.take(8);  // pid, tid
    map.start = reader.read<std::uint64_t>();
    map.size = reader.read<std::uint64_t>();
    map.offset = reader.read<std::uint64_t>();
    reader.take(8);  // device
    map.inode = reader.read<std::uint64_t>();
    reader.take(16);  // inode generation, protection, flags
    const base::Bytes name = reader.take(reader.remaining());
    const auto* text = reinterpret_cast<const char*>(name.data());
    map.path = {text, strnlen(text, name.size())};
    return map;
}

ForkRecord parse_fork(base::ByteReader reader) {
    const auto pid = reader.read<pid_t>();
    reader.take(sizeof(pid_t));  // The parent's.
    return {pid, reader.read<pid_t>()};
}

}  // namespace

std::optional<Ring> Ring::open(perf_event_attr attributes, std::uint64_t register_mask, pid_t tid, std::size_t size,
                               bool copies_stacks) {
    attributes.sample_type =
        PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    // With a fixed period, PERF_SAMPLE_PERIOD would make a software event take a sample at every occurrence.
    if (attributes.freq != 0) attributes.sample_type |= PERF_SAMPLE_PERIOD;
    attributes.sample_regs_user = register_mask;
    const std::size_t copy_size = std::min(largest_stack_copy, size / fewest_samples_in_ring - sample_overhead);
    attributes.sample_stack_user = copies_stacks ? static_cast<std::uint32_t>(copy_size) : 0;
    attributes.exclude_callchain_user = attributes.exclude_hv = 1;
    attributes.exclude_callchain_kernel = attributes.exclude_kernel;  // Linux 7.3 asks for privilege otherwise.
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
    attributes.sample_id_all = attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    // Wake us at every record, since a new thread runs unsampled until we have read its PERF_RECORD_FORK.
    attributes.watermark = 1;
    attributes.wakeup_watermark = 1;

    OpenEvent event = open_event(attributes, tid);
    if (!event) return std::nullopt;
    base::Mapping mapping = base::Mapping::shared(event.get(), size + static_cast<std::size_t>(getpagesize()));
    if (!mapping) {
        errno = ENOMEM;
        return std::nullopt;
    }
    Ring ring(std::move(event), std::move(mapping));
    ring.register_count_ = static_cast<std::size_t>(std::popcount(register_mask));
    ring.sample_size_ = attributes.sample_stack_user + sample_overhead;
    ring.has_period_ = attributes.freq != 0;
    return ring;
}

Ring::Ring(OpenEvent event, base::Mapping mapping)
    : event_(std::move(event)),
      mapping_(std::move(mapping)),
      data_(mapping_.bytes().subspan(static_cast<std::size_t>(getpagesize()))) {}

perf_event_mmap_page& Ring::control() const {
    return *reinterpret_cast<perf_event_mmap_page*>(mapping_.bytes().data());
}

std::uint64_t Ring::word_at(std::uint64_t position) const {
    return base::ByteReader(data_.subspan(position % data_.size())).read<std::uint64_t>();
}

perf_event_header Ring::front_header() const {
    return std::bit_cast<perf_event_header>(word_at(control().data_tail));
}

bool Ring::is_full() const {
    return std::atomic_ref(control().data_head).load() - control().data_tail + sample_size_ > data_.size();
}

std::optional<std::int64_t> Ring::front_time() const {
    const std::uint64_t tail = control().data_tail;
    if (std::atomic_ref(control().data_head).load(std::memory_order_acquire) == tail) return std::nullopt;
    // The time is a sample's first field and every other record's last.
    const perf_event_header header = front_header();
    const std::uint64_t offset =
        header.type == PERF_RECORD_SAMPLE ? sizeof header : header.size - sizeof(std::uint64_t);
    return static_cast<std::int64_t>(word_at(tail + offset));
}

Record Ring::front() {
    const perf_event_header header = front_header();
    base::Bytes body = data_.subspan((control().data_tail + sizeof header) % data_.size());
    const std::size_t size = header.size - sizeof header;
    if (body.size() < size) {
        joined_.assign(body.begin(), body.end());
        joined_.insert(joined_.end(), data_.begin(), data_.begin() + static_cast<std::ptrdiff_t>(size - body.size()));
        body = joined_;
    }
    body = body.first(size);
    switch (header.type) {
        case PERF_RECORD_SAMPLE: return parse_sample(body);
        case PERF_RECORD_MMAP2: return parse_map(base::ByteReader(body));
        case PERF_RECORD_FORK: return parse_fork(base::ByteReader(body));
        case PERF_RECORD_EXIT: return ExitRecord{};
        case PERF_RECORD_LOST: return LostRecord{base::ByteReader(body.subspan(8)).read<std::uint64_t>()};
        case PERF_RECORD_THROTTLE: return ThrottleRecord{true};
        case PERF_RECORD_UNTHROTTLE: return ThrottleRecord{false};
        case PERF_RECORD_COMM: return (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? Record(ExecRecord{}) : Record();
        default: return {};
    }
}

SampleRecord Ring::parse_sample(base::Bytes body) const {
    base::ByteReader reader(body);
    SampleRecord sample;
    reader.take(sizeof(std::uint64_t));  // The time.
    if (has_period_) sample.period = reader.read<std::uint64_t>();
    sample.count = reader.read<Total>().count;
    sample.kernel_frames = take_words(reader, reader.read<std::uint64_t>());
    if (!sample.kernel_frames.empty()) sample.kernel_frames = sample.kernel_frames.subspan(1);  // PERF_CONTEXT_KERNEL
    if (const auto abi = reader.read<std::uint64_t>(); abi != PERF_SAMPLE_REGS_ABI_NONE) {
        const auto registers = take_words(reader, register_count_);
        if (abi == PERF_SAMPLE_REGS_ABI_64) sample.user_registers = registers.data();
    }
    const base::Bytes copy = reader.take(reader.read<std::uint64_t>());
    if (!copy.empty()) sample.stack = copy.first(std::min<std::uint64_t>(reader.read<std::uint64_t>(), copy.size()));
    return sample;
}

void Ring::pop() {
    std::atomic_ref(control().data_tail).store(control().data_tail + front_header().size, std::memory_order_release);
}

}  // namespace mpisample::record::perf
