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

template <typename Memory>
unwind::Walk SampledThread::walk_and_send(channel::Report report, const unwind::Registers& registers, Memory& memory) {
    const std::span frames = workspace_->frames[last_sent_.data() == workspace_->frames[0].data() ? 1 : 0];
    workspace_->walk_code.begin_walk();
    const unwind::Walk walk = unwind::walk(registers, memory, workspace_->rules, frames);
    report.truncation = walk.truncation;
    send(report, frames.first(walk.depth));
    return walk;
}

}  // namespace mpisample::agent
