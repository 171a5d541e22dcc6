#include "agent/calls/connection.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstring>

#include "agent/calls/machine.hpp"
#include "agent/services.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent::tracing {
namespace {

using tracer::shared::Control;
using tracer::shared::Slot;
using tracer::shared::SlotState;

constinit std::atomic<Control*> mapped_control = nullptr;
constinit std::atomic<std::atomic<std::uint32_t>*> mapped_mark = nullptr;
constinit std::atomic<bool> control_is_unreachable = false;

// A thread may make traced calls until its very end, so it cannot unmap its slot. The next owner uses the mapping.
constinit Slot* mapped_slots[tracer::shared::max_threads] = {};

void* map_memory(std::size_t size, int flags, long fd, std::uint64_t offset) {
    const long address = system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    return address < 0 ? nullptr : reinterpret_cast<void*>(address);
}

/// Reads the link first: the wrapper may be gone, and its pid be another process's.
long open_trace_memory() {
    const char* value = setting(tracer::shared::setting_name);
    const char* space = value != nullptr ? std::strchr(value, ' ') : nullptr;
    char path[64] = {}, target[96] = {};
    if (space == nullptr || space - value >= long{sizeof path}) return -1;
    std::memcpy(path, value, space - value);
    system_call(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    if (std::strcmp(target, space + 1) != 0) return -1;
    return system_call(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
}

void* map_trace_memory(std::uint64_t offset, std::size_t size) {
    const long fd = open_trace_memory();
    if (fd < 0) return nullptr;
    void* memory = map_memory(size, MAP_SHARED, fd, offset);
    system_call(SYS_close, fd);
    if (memory != nullptr) system_call(SYS_madvise, memory, size, MADV_DONTDUMP);
    return memory;
}

/// Of threads that race to set a mapping, the losers give theirs back.
template <typename Value>
void keep_first(std::atomic<Value*>& kept, void* memory) {
    Value* none = nullptr;
    if (!kept.compare_exchange_strong(none, static_cast<Value*>(memory))) {
        system_call(SYS_munmap, memory, sizeof(Value));
    }
}

bool map_process_mark() {
    void* page = map_memory(sizeof(std::uint32_t), MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == nullptr) return false;
    system_call(SYS_madvise, page, sizeof(std::uint32_t), MADV_WIPEONFORK);
    keep_first(mapped_mark, page);
    return true;
}

[[gnu::noinline]] Control* map_control() {
    if (control_is_unreachable || AgentWork::is_under_way()) return nullptr;
    const AgentWork work;
    if (!connect()) return nullptr;
    void* memory = map_trace_memory(0, sizeof(Control));
    if (memory != nullptr && map_process_mark()) {
        keep_first(mapped_control, memory);
    } else {
        control_is_unreachable = true;
    }
    return mapped_control;
}

void raise_to(std::atomic<std::uint32_t>& value, std::uint32_t least) {
    std::uint32_t seen = value;
    while (seen < least && !value.compare_exchange_weak(seen, least)) {
    }
}

}  // namespace

Control* control() {
    Control* known = mapped_control.load(std::memory_order_acquire);
    return known != nullptr ? known : map_control();
}

std::atomic<std::uint32_t>& process_mark() {
    return *mapped_mark;
}

ClaimedSlot claim_slot(Control& control, std::uint32_t serial) {
    for (std::uint32_t index = 0; index < control.slot_capacity; ++index) {
        tracer::shared::SlotOwner& owner = control.owners[index];
        SlotState state = SlotState::free;
        if (owner.state != state || !owner.state.compare_exchange_strong(state, SlotState::claimed)) continue;
        Slot*& slot = mapped_slots[index];
        if (slot == nullptr) {
            slot = static_cast<Slot*>(map_trace_memory(tracer::shared::slot_offset(index), sizeof(Slot)));
        }
        if (slot == nullptr) {
            owner.state = SlotState::free;
            break;
        }
        // Unlike gettid(), this names the thread as the wrapper's /proc does, also from another pid namespace.
        std::memset(owner.task, 0, sizeof owner.task);
        system_call(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", owner.task, sizeof owner.task - 1);
        owner.serial = serial;
        owner.state = SlotState::active;
        raise_to(control.slots_used, index + 1);
        return {slot, &owner};
    }
    return {};
}

}  // namespace mpisample::agent::tracing
