#include "agent/patching/stub_area.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "agent/tracing/tracing.hpp"
#include "arch/cpu.hpp"
#include "arch/hooks.hpp"
#include "base/hash.hpp"

namespace mpisample::agent::patching {
namespace {

/// Memory that starts between `first` and `last`, or null. An address given to mmap is only a hint.
std::uint8_t* map_between(std::intptr_t first, std::intptr_t last, std::intptr_t hint, std::size_t size) {
    void* memory = mmap(reinterpret_cast<void*>(hint & -arch::page_size()), size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    const auto address = reinterpret_cast<std::intptr_t>(memory);
    if (address >= first && address <= last) return static_cast<std::uint8_t*>(memory);
    munmap(memory, size);
    return nullptr;
}

/// Maps memory within a jump's reach of both addresses, below the module if possible. Above a program lies its heap,
/// which must be able to grow, so there the search starts from the far end.
std::uint8_t* map_near(std::intptr_t lowest, std::intptr_t highest, std::intptr_t size) {
    constexpr std::intptr_t reach = arch::jump_reach - arch::largest_page_size;
    constexpr std::intptr_t stride = 1 << 20;
    const std::intptr_t first = std::max(highest - reach, stride);
    const std::intptr_t last = lowest + reach - size;
    if (first > last) return nullptr;
    std::uint8_t* memory = map_between(first, last, 0, size);
    for (std::intptr_t hint = lowest - size - stride; memory == nullptr && hint >= first; hint -= stride) {
        memory = map_between(first, last, hint, size);
    }
    for (std::intptr_t hint = last; memory == nullptr && hint > highest; hint -= stride) {
        memory = map_between(first, last, hint, size);
    }
    return memory;
}

/// The segment stays executable throughout, for this thread and any other may be running in it.
bool set_writable(const LoadedLibrary& module, const Elf64_Phdr& segment, bool is_writable) {
    const std::uintptr_t start = module.bias() + segment.p_vaddr;
    const std::uintptr_t page = start & -arch::page_size();
    const int protection = PROT_READ | PROT_EXEC | (is_writable || (segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0);
    return mprotect(reinterpret_cast<void*>(page), start + segment.p_memsz - page, protection) == 0;
}

}  // namespace

bool StubArea::reserve(const channel::patch::PlanHeader& plan, std::uintptr_t bias) {
    memory_ = map_near(bias + plan.lowest_target, bias + plan.highest_target, plan.image_size());
    bias_ = bias;
    if (memory_ != nullptr) plan_ = plan;
    return memory_ != nullptr;
}

void StubArea::release() {
    const StubArea old = std::exchange(*this, {});
    if (old.memory_ != nullptr) munmap(old.memory_, old.plan_.image_size());
}

bool StubArea::link(std::uint32_t module) {
    *reinterpret_cast<void (**)()>(memory_) = &mpisample_enter;
    for (const channel::patch::Fixup& fixup : part<channel::patch::Fixup>(plan_.fixups_offset(), plan_.fixup_count)) {
        arch::apply_fixup(fixup.kind, memory_ + fixup.offset, bias_ + fixup.target);
    }
    for (const channel::patch::Site& site : sites()) {
        auto& header = *reinterpret_cast<channel::patch::StubHeader*>(memory_ + site.stub);
        if (header.function == 0) continue;
        header.function = static_cast<std::uint64_t>(tracing::function_at({module, site.address}));
    }
    return mprotect(memory_, plan_.image_size(), PROT_READ | PROT_EXEC) == 0;
}

channel::patch::Reason StubArea::refusal_of(const channel::patch::Site& site, bool may_be_running) const {
    if (base::stable_hash(reinterpret_cast<const void*>(bias_ + site.address), site.length) != site.original_hash) {
        return channel::patch::Reason::code_changed;
    }
    // A thread that is between two of the overwritten instructions would resume in the middle of the jump.
    const bool is_atomic = site.is_one_instruction && arch::jump_is_one_store(bias_ + site.address);
    return may_be_running && !is_atomic ? channel::patch::Reason::thread_running : channel::patch::Reason::none;
}

void StubArea::write_jump(const channel::patch::Site& site) const {
    arch::write_jump(bias_ + site.address,
                     reinterpret_cast<std::uintptr_t>(memory_) + site.stub + arch::stub_header_size);
}

bool StubArea::install(const LoadedLibrary& module, bool may_be_running) const {
    for (const Elf64_Phdr& segment : module.segments()) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
        if (!set_writable(module, segment, true)) return false;
        for (const channel::patch::Site& site : sites()) {
            const bool is_inside = site.address - segment.p_vaddr < segment.p_memsz;
            if (is_inside && refusal_of(site, may_be_running) == channel::patch::Reason::none) write_jump(site);
        }
        set_writable(module, segment, false);
    }
    return true;
}

bool StubArea::translate(std::uintptr_t& pc, std::uintptr_t& sp) const {
    const std::uintptr_t offset = pc - reinterpret_cast<std::uintptr_t>(memory_);
    if (memory_ == nullptr || offset >= plan_.code_size) return false;
    const auto marks = part<channel::patch::Mark>(plan_.marks_offset(), plan_.mark_count);
    const auto after = std::ranges::upper_bound(marks, offset, {}, &channel::patch::Mark::offset);
    if (after == marks.begin()) return false;
    pc = bias_ + std::prev(after)->address;
    sp += std::prev(after)->pushed;
    return true;
}

}  // namespace mpisample::agent::patching
