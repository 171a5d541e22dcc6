// What the program calls in place of its OpenMP runtime. The runtime gets a function of ours to run on each thread of
// the team, and the region's ticket as its argument.

#include <alloca.h>

#include <algorithm>
#include <cstdarg>

#include "agent/imports.hpp"
#include "agent/openmp/regions.hpp"

extern "C" {
#define OPENMP_WAIT(name, arguments) constinit std::atomic<void*> mpisample_real_##name = nullptr;
#include "arch/openmp_calls.inc"
}

namespace mpisample::agent::openmp {
namespace {

using Word = std::uint64_t;
using RealFunction = std::atomic<void*>;

template <typename Pointee>
Word word_of(Pointee* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

Word call_unchanged(const Fork& fork) {
    return mpisample_openmp_call(fork.arguments[0], fork.arguments[1], fork.function, &fork.arguments[2],
                                 arch::fewest_call_words);
}

void run_gomp_member(Ticket ticket) {
    const Region& region = join_region(ticket);
    mpisample_openmp_body(region.arguments[0], 0, region.function, region.arguments, 0);
}

Word run_gomp_region(Fork fork) {
    if (!can_open_region()) return call_unchanged(fork);
    const Word function = fork.arguments[0], data = fork.arguments[1];
    fork.arguments[0] = word_of(run_gomp_member);
    return run_region(function, {&data, 1}, fork, fork.arguments[1]);
}

/// Arguments that the caller has not passed are whatever lies in their place, and the runtime ignores them.
template <RealFunction& real>
Word gomp_parallel(Word function, Word data, Word threads, Word a, Word b, Word c, Word d, Word e) {
    return run_gomp_region({word_of(real.load()), {function, data, threads, a, b, c, d, e}});
}

/// The runtime itself reads the first word of this function's argument.
struct WithReductions {
    Word reductions;
    Ticket ticket;
};

void run_reducing_member(const WithReductions* data) {
    run_gomp_member(data->ticket);
}

constinit RealFunction real_parallel_reductions = nullptr;

Word gomp_parallel_reductions(Word function, const Word* data, Word threads, Word flags) {
    const Word real = word_of(real_parallel_reductions.load()), argument = word_of(data);
    if (!can_open_region()) return call_unchanged({real, {function, argument, threads, flags}});
    WithReductions ours{*data, 0};
    const Fork fork{real, {word_of(run_reducing_member), word_of(&ours), threads, flags}};
    return run_region(function, {&argument, 1}, fork, ours.ticket);
}

void run_kmp_member(Word global_id, Word team_id, Ticket ticket) {
    const Region& region = join_region(ticket);
    mpisample_openmp_body(global_id, team_id, region.function, region.arguments, region.argument_count);
}

constinit RealFunction real_fork_call = nullptr;

/// `count` words follow, one for each variable that the region shares.
void kmp_fork_call(Word location, std::int32_t count, Word function, ...) {
    const auto shared = static_cast<std::size_t>(std::max(count, 0));
    auto* const words = static_cast<Word*>(alloca((shared + arch::fewest_call_words) * sizeof(Word)));
    words[0] = function;
    va_list rest;
    va_start(rest, function);
    for (std::size_t i = 1; i <= shared; ++i) words[i] = va_arg(rest, Word);
    va_end(rest);
    const Word real = word_of(real_fork_call.load());
    if (can_open_region()) {
        Fork fork{real, {location, 1, word_of(run_kmp_member)}};
        run_region(function, {words + 1, shared}, fork, fork.arguments[3]);
    } else {
        mpisample_openmp_call(location, shared, real, words, shared + 1);
    }
}

#define OPENMP_PARALLEL(name) constinit RealFunction real_##name = nullptr;
#include "arch/openmp_calls.inc"

template <typename Function>
Import openmp_import(const char* name, Function* replacement, RealFunction& real) {
    return {name, reinterpret_cast<void*>(replacement), &real};
}

}  // namespace

void redirect_runtimes() {
    static const Import table[] = {
        openmp_import("GOMP_parallel_reductions", gomp_parallel_reductions, real_parallel_reductions),
        openmp_import("__kmpc_fork_call", kmp_fork_call, real_fork_call),
#define OPENMP_PARALLEL(name) openmp_import(#name, gomp_parallel<real_##name>, real_##name),
#define OPENMP_WAIT(name, arguments) openmp_import(#name, mpisample_wait_##name, mpisample_real_##name),
#include "arch/openmp_calls.inc"
    };
    redirect_imports(table);
}

}  // namespace mpisample::agent::openmp
