#include "record/calls/trace_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/clock.hpp"
#include "base/limits.hpp"

namespace mpisample::tracer {
namespace {

template <typename Value>
std::unique_ptr<Value, Unmap> map_part(int fd, std::uint64_t offset) {
    void* address = mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset));
    return {address == MAP_FAILED ? nullptr : static_cast<Value*>(address), Unmap{sizeof(Value)}};
}

}  // namespace

void Unmap::operator()(void* address) const {
    munmap(address, size);
}

std::unique_ptr<TraceMemory> TraceMemory::create() {
    // Growing a file past this limit raises SIGXFSZ, in memory too.
    const std::uint64_t file_size = base::soft_limit(RLIMIT_FSIZE);
    if (file_size < sizeof(shared::Control)) return nullptr;
    auto memory = std::make_unique<TraceMemory>();
    memory->capacity_ = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(shared::max_threads, (file_size - sizeof(shared::Control)) / sizeof(shared::Slot)));

    const std::string name = fmt::format("mpisample-trace-{:x}", base::monotonic_ns());
    memory->file_ = base::Descriptor(memfd_create(name.c_str(), MFD_CLOEXEC));
    const int fd = memory->file_.get();
    if (fd < 0 || ftruncate(fd, static_cast<off_t>(shared::slot_offset(memory->capacity_))) != 0) return nullptr;
    memory->control_ = map_part<shared::Control>(fd, 0);
    if (!memory->control_) return nullptr;
    memory->control_->slot_capacity = memory->capacity_;
    memory->address_ = fmt::format("/proc/{}/fd/{} /memfd:{} (deleted)", getpid(), fd, name);
    return memory;
}

MappedSlot TraceMemory::map_slot(std::uint32_t index) const {
    return map_part<shared::Slot>(file_.get(), shared::slot_offset(index));
}

void TraceMemory::free_slot(std::uint32_t index) const {
    const bool blank = fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                 static_cast<off_t>(shared::slot_offset(index)), sizeof(shared::Slot)) == 0;
    control_->owners[index].state = blank ? shared::SlotState::free : shared::SlotState::claimed;
}

TraceMemory::Name TraceMemory::name_at(std::uint32_t place) const {
    base::ByteReader in(control_->names.text);
    in.seek(place);
    const bool is_mpi = in.read<format::FunctionKind>() == format::FunctionKind::mpi;
    const base::Bytes text = in.take(in.read<std::uint8_t>());
    if (place == 0 || !in.ok()) return {format::FunctionKind::region, "[too many names]"};
    return {is_mpi ? format::FunctionKind::mpi : format::FunctionKind::region, {text.begin(), text.end()}};
}

}  // namespace mpisample::tracer
