#include "record/sampling/outside_walker.hpp"

#include <algorithm>
#include <cstring>
#include "arch/cpu.hpp"

namespace mpisample::record {
namespace {

struct OtherProcess {
    static constexpr std::uint32_t anonymous_module = ModuleCatalog::anonymous;
    static std::uint64_t true_return_address(std::uint64_t /*slot*/, std::uint64_t value) { return value; }
    bool is_outermost(std::uint64_t sp) const { return space.is_outermost(sp); }
    std::optional<unwind::Supplement> find_supplement(base::PackedFrame frame) const { return space.supplement(frame); }

    AddressSpace& space;
};

bool read_from(base::Bytes bytes, std::uint64_t offset, std::uint64_t& value) {
    if (offset > bytes.size() || bytes.size() - offset < sizeof value) return false;
    std::memcpy(&value, bytes.data() + offset, sizeof value);
    return true;
}

struct CopiedStack : OtherProcess {
    bool find_code(std::uint64_t pc, unwind::Code& code) const { return space.find_recorded(pc, code); }
    bool read(std::uint64_t address, std::uint64_t& value) const { return read_from(copy, address - sp, value); }
    static base::Truncation read_failure() { return base::Truncation::stack_copy_ended; }

    std::uint64_t sp;
    base::Bytes copy;
};

class SleepingStack : public OtherProcess {
public:
    SleepingStack(AddressSpace& code, pid_t tid, const std::function<bool()>& has_stayed)
        : OtherProcess{code}, tid_(tid), has_stayed_(has_stayed) {}

    bool is_sound() const { return is_sound_; }

    bool find_code(std::uint64_t pc, unwind::Code& code) const { return space.find_present(pc, code); }
    static base::Truncation read_failure() { return base::Truncation::unreadable_stack; }

    bool read(std::uint64_t address, std::uint64_t& value) {
        if (read_from({window_.data(), size_}, address - start_, value)) return true;
        start_ = address - address % arch::smallest_page_size;
        size_ = read_memory(tid_, start_, window_);
        is_sound_ = is_sound_ && has_stayed_();
        return is_sound_ && read_from({window_.data(), size_}, address - start_, value);
    }

    std::uint64_t* stack_pointers = nullptr;

private:
    pid_t tid_;
    const std::function<bool()>& has_stayed_;
    bool is_sound_ = true;
    std::uint64_t start_ = 0;
    std::size_t size_ = 0;
    std::array<std::uint8_t, 4 * arch::smallest_page_size> window_;
};

}  // namespace

OutsideWalker::OutsideWalker()
    : rules_(std::make_unique<unwind::RuleCache>()),
      frames_(std::make_unique_for_overwrite<base::PackedFrame[]>(base::max_stack_depth)) {}

Stack OutsideWalker::outermost_first(const unwind::Walk& walk) {
    std::reverse(frames_.get(), frames_.get() + walk.depth);
    return {{frames_.get(), walk.depth}, walk.truncation};
}

Stack OutsideWalker::walk_copy(AddressSpace& space, const unwind::Registers& registers, base::Bytes copy,
                               std::uint32_t most_frames) {
    CopiedStack memory{{space}, registers.sp(), copy};
    return outermost_first(unwind::walk(registers, memory, *rules_, {frames_.get(), most_frames}));
}

std::optional<Stack> OutsideWalker::walk_sleeping(AddressSpace& space, pid_t tid, SleepingPlace place,
                                                  const std::function<bool()>& has_stayed) {
    // Read before doing anything else. This one read holds most stacks whole, so even a short sleep is long enough.
    SleepingStack memory(space, tid, has_stayed);
    std::uint64_t top = 0;
    memory.read(place.sp, top);
    if (!memory.is_sound()) return std::nullopt;
    space.begin_check();
    memory.stack_pointers = python_.stack_pointers();
    const std::span frames(frames_.get(), base::max_stack_depth);
    unwind::Walk walk = unwind::walk(unwind::registers_from_sp_pc(place.sp, place.pc), memory, *rules_, frames);
    if (!memory.is_sound() || (python_.add_to(frames, walk, space, tid) && !has_stayed())) return std::nullopt;
    return outermost_first(walk);
}

}  // namespace mpisample::record
