#include "mpisample/agent/stack_copies.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <ctime>
#include <utility>

#include "mpisample/agent/limits.hpp"
#include "mpisample/agent/process.hpp"
#include "mpisample/agent/x86_64.hpp"

namespace mpisample::agent {
namespace {

constexpr std::size_t ring_mapping_size = page_size + channel::copy_ring_bytes;

/// A thread keeps its ring while it sleeps, so a pool of threads could lock more than their CPUs need.
std::atomic<std::uint64_t> open_rings;

bool may_lock_another_ring() {
    return (open_rings + 1) * channel::lock_limit_per_ring <= soft_limit(RLIMIT_MEMLOCK);
}

}  // namespace

std::int64_t StackCopies::Copy::time_ns() const {
    return static_cast<std::int64_t>(word(time_word));
}

unwind::Registers StackCopies::Copy::registers() const {
    std::array<std::uint64_t, unwind::register_count> values;
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = word(registers_word + i);
    return unwind::registers_from_perf(values.data());
}

bool StackCopies::open(std::uint32_t window) {
    if (!may_lock_another_ring()) return false;
    perf_event_attr attributes = this_process.channel->settings.event;
    attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = unwind::perf_register_mask;
    attributes.sample_stack_user = window;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    // Nobody waits on this ring, yet each wake-up costs an interrupt. This is as seldom as the kernel allows.
    attributes.watermark = 1;
    attributes.wakeup_watermark = channel::copy_ring_bytes;
    const long fd = system_call(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0) return false;
    const long address = system_call(SYS_mmap, 0, ring_mapping_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    system_call(SYS_close, fd);
    if (address < 0) return false;
    control_ = reinterpret_cast<perf_event_mmap_page*>(address);
    ++open_rings;
    record_size_ = window + record_overhead;
    return true;
}

void StackCopies::close() {
    if (!is_open()) return;
    system_call(SYS_munmap, std::exchange(control_, nullptr), ring_mapping_size);
    --open_rings;
}

void StackCopies::forget() {
    control_ = nullptr;
    open_rings = 0;
}

std::uint64_t StackCopies::bytes_waiting() const {
    return std::atomic_ref(control_->data_head).load(std::memory_order_acquire) - control_->data_tail;
}

bool StackCopies::is_full() const {
    return bytes_waiting() + record_size_ >= channel::copy_ring_bytes;
}

StackCopies::Copy StackCopies::record_at_tail() const {
    return {reinterpret_cast<const std::uint64_t*>(control_) + page_size / word_size, control_->data_tail};
}

StackCopies::Copy StackCopies::front() const {
    Copy copy = record_at_tail();
    copy.stack_words_ = copy.word(stack_word + copy.word(window_word) / word_size) / word_size;
    return copy;
}

perf_event_header StackCopies::front_header() const {
    return std::bit_cast<perf_event_header>(record_at_tail().word(0));
}

bool StackCopies::has_next() {
    for (; bytes_waiting() != 0; pop()) {
        const perf_event_header header = front_header();
        if (header.type == PERF_RECORD_SAMPLE && header.size == record_size_) return true;
    }
    return false;
}

void StackCopies::pop() {
    std::atomic_ref(control_->data_tail).store(control_->data_tail + front_header().size, std::memory_order_release);
}

}  // namespace mpisample::agent
