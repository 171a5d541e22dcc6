// The hooks that run at the entry and the return of a patched function.
//
// To see a function return, the entry hook has it called through a "thunk" that belongs to the call site, and that
// knows the true return address (see thunks.hpp). A call is identified by its "return slot": the stack address that
// holds its return address. Slots get lower as calls nest, so a call whose slot lies below the current one must have
// been left without a return, by an exception or a longjmp.
//
// The trampolines do not save the vector registers, so this code may call libc only under an AgentWork.

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>

#include "agent/patching/modules.hpp"
#include "agent/patching/thunks.hpp"
#include "agent/process/services.hpp"
#include "agent/tracing/machine.hpp"
#include "agent/tracing/tracing.hpp"
#include "channel/patch_protocol.hpp"

extern "C" {
// The linker defines these for each library.
[[gnu::visibility("hidden")]] extern const char __ehdr_start[];
[[gnu::visibility("hidden")]] extern const char __etext[];

[[gnu::visibility("hidden")]] extern const char mpisample_blocking_calls_begin[];
[[gnu::visibility("hidden")]] extern const char mpisample_blocking_calls_end[];
[[gnu::visibility("hidden")]] extern const char __start_mpisample_waits[];
[[gnu::visibility("hidden")]] extern const char __stop_mpisample_waits[];
}

namespace mpisample::agent::patching {
namespace {

using channel::Caveat;

/// A thread's stack of timed calls that have not returned. It only decides when a call's time ends, never where the
/// program returns to, so an error here cannot crash the program. A signal handler may push and pop its own calls
/// between any two instructions.
class HookedCalls {
public:
    void push(std::uintptr_t slot, tracing::Call call) {
        if (depth_ == shallow_capacity && deep_ == nullptr) grow();
        const std::uint32_t index = depth_;
        if (index == (deep_ != nullptr ? shallow_capacity + deep_capacity : shallow_capacity)) return;
        at(index) = {slot, call};
        std::atomic_signal_fence(std::memory_order_seq_cst);
        depth_ = index + 1;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        at(index) = {slot, call};  // Again: a handler may have overwritten the entry before `depth_` was raised.
    }

    /// Ends calls from the innermost outwards, as long as their return slot is in [floor, limit).
    void end_between(std::uintptr_t floor, std::uintptr_t limit) {
        while (depth_ > 0 && at(depth_ - 1).slot >= floor && at(depth_ - 1).slot < limit) end_innermost();
    }

    bool has_call_below(std::uintptr_t limit) { return depth_ > 0 && at(depth_ - 1).slot < limit; }

    bool is_innermost(std::uintptr_t slot) { return depth_ > 0 && at(depth_ - 1).slot == slot; }

    std::uint32_t depth() const { return depth_; }

    /// A tail call counts as nested in its caller. This bounds the nesting that an endless chain of them would cause.
    void bound_tail_calls(std::uintptr_t slot) {
        constexpr std::uint32_t longest_chain = 32;
        if (depth_ >= longest_chain && at(depth_ - longest_chain).slot == slot) end_innermost();
    }

    /// Frees the deep part, but not for a child of vfork, which ends on its parent's thread while that one's calls go
    /// on.
    void release() {
        if (deep_ == nullptr || deep_owner_ != system_call(SYS_gettid)) return;
        if (depth_ > shallow_capacity) depth_ = shallow_capacity;
        Entry* const memory = deep_;
        deep_ = nullptr;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        system_call(SYS_munmap, reinterpret_cast<long>(memory), deep_capacity * sizeof(Entry));
    }

private:
    struct Entry {
        std::uintptr_t slot;
        tracing::Call call;
    };

    static constexpr std::uint32_t shallow_capacity = 16;
    static constexpr std::uint32_t deep_capacity = 1U << 17;  // More than the tracer times.

    Entry& at(std::uint32_t index) {
        return index < shallow_capacity ? shallow_[index] : deep_[index - shallow_capacity];
    }

    void end_innermost() {
        const tracing::Call call = at(depth_ - 1).call;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        --depth_;
        tracing::leave(call);
    }

    [[gnu::noinline]] void grow() {
        const long memory = system_call(SYS_mmap, 0, deep_capacity * sizeof(Entry), PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
        if (memory < 0) return;
        deep_owner_ = system_call(SYS_gettid);
        deep_ = reinterpret_cast<Entry*>(memory);
    }

    std::uint32_t depth_ = 0;
    long deep_owner_ = 0;
    Entry* deep_ = nullptr;
    Entry shallow_[shallow_capacity] = {};
};

[[gnu::tls_model("initial-exec")]] constinit thread_local HookedCalls hooked_calls;

/// Set when calls are found abandoned, and cleared by the next catch. It is no error yet when it is set, since traced
/// destructors run between a throw and its catch.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool has_unexplained_jump = false;

/// Ends the calls whose return slots lie below `limit`, which were left without a return. Addresses on the alternate
/// signal stack cannot be compared with those on the thread's own. So on that stack only its own calls are ended, and
/// off it all of its calls are.
[[gnu::noinline]] void end_abandoned_calls(std::uintptr_t limit) {
    stack_t alternate{};
    system_call(SYS_sigaltstack, 0, reinterpret_cast<long>(&alternate));
    const auto start = reinterpret_cast<std::uintptr_t>(alternate.ss_sp);
    const bool is_on_signal_stack = limit - start < alternate.ss_size;
    if (!is_on_signal_stack) hooked_calls.end_between(start, start + alternate.ss_size);
    hooked_calls.end_between(is_on_signal_stack ? start : 0, limit);
}

[[gnu::noinline]] void end_calls_left_by_exception(std::uintptr_t slot) {
    has_unexplained_jump = false;
    if (hooked_calls.has_call_below(slot + 1)) end_abandoned_calls(slot + 1);
}

[[gnu::noinline]] void end_calls_left_unseen(std::uintptr_t limit) {
    const std::uint32_t depth = hooked_calls.depth();
    end_abandoned_calls(limit);
    if (hooked_calls.depth() < depth) has_unexplained_jump = true;
}

/// Whether the return address may be replaced with a thunk's. A caller without unwind rules may belong to a language
/// runtime that walks its stacks by return addresses, and would not recognise a thunk. But if the callee has no rules
/// either, both were merely compiled without them.
bool may_hook_return(const channel::patch::StubHeader& stub, std::uintptr_t return_address) {
    const Caller caller = caller_at(return_address);
    return caller == Caller::ordinary || (caller == Caller::without_unwind_rules && !stub.has_unwind_rules);
}

/// For a call site that has no thunk. If it gets none, the call is counted with no time.
[[gnu::noinline]] std::uintptr_t add_thunk_or_count(const channel::patch::StubHeader& stub,
                                                    std::uintptr_t return_address) {
    const bool may_hook = may_hook_return(stub, return_address);
    const std::uintptr_t thunk = may_hook ? thunk_for<true>(return_address) : 0;
    if (thunk == 0 && tracing::count_untimed(static_cast<tracing::Function>(stub.function))) {
        tracing::add_caveat(may_hook ? Caveat::too_many_call_sites : Caveat::foreign_caller);
    }
    return thunk;
}

bool is_between(std::uintptr_t address, const char* begin, const char* end) {
    return address >= reinterpret_cast<std::uintptr_t>(begin) && address < reinterpret_cast<std::uintptr_t>(end);
}

/// Whether the agent has made this call for itself. Its interposed waits and its stubs for blocking calls only pass on
/// a call. For a stub, it is therefore the stub's caller that decides.
bool is_called_by_agent(const std::uintptr_t* return_slot) {
    if (is_between(*return_slot, __start_mpisample_waits, __stop_mpisample_waits)) return false;
    const bool is_passed_on = is_between(*return_slot, mpisample_blocking_calls_begin, mpisample_blocking_calls_end);
    return is_between(return_slot[is_passed_on ? arch::blocking_call_words : 0], __ehdr_start, __etext);
}

/// Gives the thunk through which the function has to be called, or 0.
std::uintptr_t begin_call(const channel::patch::StubHeader& stub, std::uintptr_t slot, std::uintptr_t return_address) {
    // After a tail call from a timed function, the return address is already a thunk's, and returning will end both
    // calls.
    const bool is_hooked = is_in_thunk(return_address);
    const std::uintptr_t limit = is_hooked ? slot : slot + 1;
    if (hooked_calls.has_call_below(limit)) end_calls_left_unseen(limit);
    if (is_hooked) hooked_calls.bound_tail_calls(slot);

    std::uintptr_t thunk = is_hooked ? 0 : thunk_for<false>(return_address);
    if (!is_hooked && thunk == 0) [[unlikely]] {
        thunk = add_thunk_or_count(stub, return_address);
        if (thunk == 0) return 0;
    }
    const tracing::Call call = tracing::enter(static_cast<tracing::Function>(stub.function));
    if (call == tracing::Call::none) return 0;
    hooked_calls.push(slot, call);
    return thunk;
}

}  // namespace

extern "C" [[gnu::used, gnu::visibility("hidden")]] std::uintptr_t mpisample_entered(
    const channel::patch::StubHeader* stub, const std::uintptr_t* return_slot) {
    const auto slot = reinterpret_cast<std::uintptr_t>(return_slot);
    if (stub->begins_catch) [[unlikely]] {
        end_calls_left_by_exception(slot);
    }
    if (stub->function == 0 || (stub->is_used_by_agent && is_called_by_agent(return_slot))) return 0;
    return begin_call(*stub, slot, *return_slot);
}

extern "C" [[gnu::used, gnu::visibility("hidden")]] void mpisample_left(std::uintptr_t slot) {
    if (!hooked_calls.is_innermost(slot)) [[unlikely]] {
        tracing::add_caveat(Caveat::unseen_jump);
    }
    hooked_calls.end_between(0, slot + 1);
}

}  // namespace mpisample::agent::patching

namespace mpisample::agent {

void tracing::patch_hooks::jumping_to(std::uintptr_t stack_pointer) {
    if (patching::hooked_calls.depth() > 0) patching::end_abandoned_calls(stack_pointer);
}

void tracing::patch_hooks::thread_ending() {
    // r_version rises to 2 when a second linker namespace is created (since glibc 2.35).
    if (_r_debug.r_version > 1) add_caveat(channel::Caveat::other_namespace);
    if (patching::has_unexplained_jump) add_caveat(channel::Caveat::unseen_jump);
    patching::hooked_calls.release();
}

std::uintptr_t hooks::true_return_address(std::uintptr_t /*slot*/, std::uintptr_t value) {
    return patching::is_in_thunk(value) ? patching::true_return_of(value) : value;
}

}  // namespace mpisample::agent
