#pragma once

#include "mpisample/agent/sampled_thread.hpp"
#include "mpisample/agent/services.hpp"
#include "mpisample/unwind/initial_stack.hpp"

extern "C" void* __libc_stack_end;

namespace mpisample::agent {

/// The thread's own process as unwind::walk sees it, but for the reading of its stack.
struct WalkedProcess {
    static constexpr std::uint32_t anonymous_module = channel::anonymous_module;

    bool find_code(std::uint64_t pc, unwind::Code& code) const { return code_map.find(pc, code); }

    static std::uint64_t true_return_address(std::uint64_t slot, std::uint64_t value) {
        return hooks::true_return_address(slot, value);
    }

    static bool is_outermost(std::uint64_t sp) {
        return unwind::is_initial_stack_pointer(sp, reinterpret_cast<std::uintptr_t>(__libc_stack_end));
    }

    CodeMap& code_map;
};

inline std::span<base::PackedFrame> SampledThread::spare_frames() const {
    return workspace_->frames[last_sent_.data() == workspace_->frames[0].data() ? 1 : 0];
}

template <typename Memory>
unwind::Walk SampledThread::walk_stack(const unwind::Registers& registers, Memory& memory) {
    return unwind::walk(registers, memory, workspace_->rules, spare_frames());
}

inline void SampledThread::send_walk(channel::Report report, const unwind::Walk& walk) {
    report.truncation = walk.truncation;
    send(report, spare_frames().first(walk.depth));
}

}  // namespace mpisample::agent
