// The handlers for the OpenMP runtime's entry points that start a parallel region. Each replaces the region's outlined
// function with one of ours, whose argument is the region's ticket. So every thread of the team notes which region it
// is in, and then calls the program's function.

#include "agent/openmp/entries.hpp"

#include <alloca.h>

#include <algorithm>

#include "agent/loader/redirections.hpp"
#include "agent/stacks/openmp_regions.hpp"
#include "runtimes/openmp.hpp"

namespace mpisample::agent::openmp {
namespace {

using arch::CallFrame;
using arch::CallResult;
using Word = std::uint64_t;

template <typename Pointee>
Word word_of(Pointee* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

/// False for a region that the runtime opens for itself, as for its helper threads, and if no more can be tracked.
bool is_programs_region(const CallFrame& call, const Redirection& redirection) {
    return !redirection.library->holds(call.return_address) && can_open_region();
}

/// Copies the call's arguments. Their number is in the redirection's data.
Fork fork_of(const CallFrame& call, const Redirection& redirection) {
    Fork fork{word_of(redirection.target), {}};
    for (std::size_t index = 0; index < redirection.data[0]; ++index) fork.arguments[index] = call.argument(index);
    return fork;
}

Word call_unchanged(const Fork& fork) {
    return mpisample_openmp_call(fork.arguments[0], fork.arguments[1], fork.function, &fork.arguments[2],
                                 arch::fewest_call_words);
}

void run_gomp_member(Ticket ticket) {
    const Region& region = join_region(ticket);
    mpisample_openmp_body(region.arguments[0], 0, region.function, region.arguments, 0);
}

/// For GOMP_parallel and its variants, whose first two arguments are the region's function and its data.
CallResult gomp_parallel(CallFrame& call, const Redirection& redirection) {
    Fork fork = fork_of(call, redirection);
    if (!is_programs_region(call, redirection)) return {call_unchanged(fork), 0};
    const Word function = fork.arguments[0], data = fork.arguments[1];
    fork.arguments[0] = word_of(run_gomp_member);
    return {run_region(function, {&data, 1}, fork, fork.arguments[1]), 0};
}

/// GOMP_parallel_reductions itself reads the first word of the region's data, so our replacement starts with a copy.
struct WithReductions {
    Word reductions;
    Ticket ticket;
};

void run_reducing_member(const WithReductions* data) {
    run_gomp_member(data->ticket);
}

CallResult gomp_parallel_reductions(CallFrame& call, const Redirection& redirection) {
    Fork fork = fork_of(call, redirection);
    if (!is_programs_region(call, redirection)) return {call_unchanged(fork), 0};
    const Word function = fork.arguments[0], data = fork.arguments[1];
    WithReductions ours{*reinterpret_cast<const Word*>(data), 0};
    fork.arguments[0] = word_of(run_reducing_member);
    fork.arguments[1] = word_of(&ours);
    return {run_region(function, {&data, 1}, fork, ours.ticket), 0};
}

void run_kmp_member(Word global_id, Word team_id, Ticket ticket) {
    const Region& region = join_region(ticket);
    mpisample_openmp_body(global_id, team_id, region.function, region.arguments, region.argument_count);
}

/// __kmpc_fork_call takes a source location, a count, the region's function, and then that many words: one for each
/// shared variable.
CallResult kmp_fork_call(CallFrame& call, const Redirection& redirection) {
    const Word location = call.argument(0), real = word_of(redirection.target);
    const auto shared = static_cast<std::size_t>(std::max(static_cast<std::int32_t>(call.argument(1)), 0));
    auto* const words = static_cast<Word*>(alloca((shared + arch::fewest_call_words) * sizeof(Word)));
    for (std::size_t index = 0; index <= shared; ++index) words[index] = call.argument(2 + index);
    if (!is_programs_region(call, redirection))
        return {mpisample_openmp_call(location, shared, real, words, shared + 1), 0};
    Fork fork{real, {location, 1, word_of(run_kmp_member)}};
    return {run_region(words[0], {words + 1, shared}, fork, fork.arguments[3]), 0};
}

Redirection redirection_for(const runtimes::openmp::EntryPoint& entry_point) {
    using Kind = runtimes::openmp::EntryPoint::Kind;
    Redirection redirection{};
    redirection.entry = mpisample_call_handler;
    redirection.data[0] = entry_point.arguments;
    switch (entry_point.kind) {
        case Kind::gomp_region: redirection.handler = gomp_parallel; break;
        case Kind::gomp_reducing_region: redirection.handler = gomp_parallel_reductions; break;
        case Kind::kmp_region: redirection.handler = kmp_fork_call; break;
        case Kind::wait:
            redirection.entry = entry_point.arguments <= 6   ? mpisample_openmp_wait_6
                                : entry_point.arguments == 7 ? mpisample_openmp_wait_7
                                                             : mpisample_openmp_wait_11;
    }
    return redirection;
}

}  // namespace

void on_new_library(const LoadedLibrary& library) {
    if (!runtimes::openmp::is_runtime([&](std::string_view name) { return library.defines(name); })) return;
    Redirector redirector(library);
    for (const runtimes::openmp::EntryPoint& entry_point : runtimes::openmp::entry_points) {
        library.for_each_definition(entry_point.name, [&](const Elf64_Sym& symbol) {
            redirector.redirect(symbol, redirection_for(entry_point));
        });
    }
}

}  // namespace mpisample::agent::openmp
