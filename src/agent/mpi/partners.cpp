#include "agent/mpi/partners.hpp"

#include <algorithm>
#include <array>

#include "agent/mpi/communicators.hpp"
#include "agent/mpi/handle_table.hpp"
#include "agent/mpi/shared_state.hpp"
#include "agent/sampling/sampled_thread.hpp"
#include "agent/services.hpp"
#include "format/partners.hpp"

namespace mpisample::agent_mpi {
namespace {

using base::ContextKey;
using channel::ThreadContext;
using format::mpi::any_peer;
using format::mpi::no_peer;
namespace partners = format::partners;

/// Whom one operation waits for.
struct Partner {
    enum class Sort : std::uint8_t { nobody, unknown, sender, receiver, collective };

    std::int64_t communicator = 0;
    std::int64_t number = 0;  ///< The tag, or which of the communicator's collectives this is.
    std::int32_t peer = no_peer;
    Sort sort = Sort::nobody;
};

constexpr unsigned posted_bits = 13;

/// Unlike the tracer's table of requests, this one takes no lock and is never told of a completion: a request stays
/// until another takes its handle or its place. Threads that race for a place spoil only a sample's partner.
constinit std::array<std::array<std::atomic<std::uint64_t>, 4>, 1U << posted_bits> posted_requests{};

void keep_posted(Handle handle, const Partner& partner) {
    auto& place = posted_requests[hash_bits(handle, posted_bits)];
    place[0].store(handle, std::memory_order_relaxed);
    place[1].store(partner.communicator, std::memory_order_relaxed);
    place[2].store(partner.number, std::memory_order_relaxed);
    place[3].store(static_cast<std::uint64_t>(partner.peer) << 8 | static_cast<std::uint8_t>(partner.sort),
                   std::memory_order_relaxed);
}

Partner find_posted(Handle handle) {
    const auto& place = posted_requests[hash_bits(handle, posted_bits)];
    if (place[0].load(std::memory_order_relaxed) != handle) return {};
    const std::uint64_t last = place[3].load(std::memory_order_relaxed);
    return {static_cast<std::int64_t>(place[1].load(std::memory_order_relaxed)),
            static_cast<std::int64_t>(place[2].load(std::memory_order_relaxed)), static_cast<std::int32_t>(last >> 8),
            static_cast<Partner::Sort>(last & 0xff)};
}

/// The calls of this thread that have got what they waited for.
constinit thread_local std::uint32_t finished_waits = 0;

Partner message_partner(const Call& call, const Communicator& communicator, bool receives) {
    const Arg who = receives ? Arg::source : Arg::dest;
    if (!call.has(who) || call.integer(who) == call.abi.proc_null) return {};
    const int rank = call.integer(who);
    const int tag = call.integer(receives ? Arg::recv_tag : Arg::tag);
    const std::int32_t peer = rank == call.abi.any_source ? any_peer : communicator.peers().world_rank(rank);
    if (!receives) return {communicator.in_context, partners::send_tag(tag), peer, Partner::Sort::receiver};
    return {communicator.in_context, tag == call.abi.any_tag ? format::mpi::any_tag : tag, peer, Partner::Sort::sender};
}

Partner next_collective(Communicator& communicator) {
    const std::int64_t number = communicator.collectives.load(std::memory_order_relaxed) + 1;
    communicator.collectives.store(number, std::memory_order_relaxed);
    return {communicator.in_context, number, no_peer, Partner::Sort::collective};
}

/// False if it does not fit. The last field is kept for saying so.
bool add_partner(ThreadContext& context, const Partner& partner) {
    if (partner.sort == Partner::Sort::nobody) return true;
    const bool is_any = partner.peer == any_peer;
    if (partner.sort == Partner::Sort::unknown || context.size() + (is_any ? 3 : 2) >= ThreadContext::max_fields)
        return false;
    if (is_any || partner.sort == Partner::Sort::collective)
        context.add({ContextKey::communicator, partner.communicator});
    if (partner.sort == Partner::Sort::collective) return context.add({ContextKey::collective, partner.number});
    context.add({ContextKey::peer, partner.peer});
    return context.add({ContextKey::tag, partner.number});
}

/// Tells a hang's report which collectives this rank has got past.
void add_progress(ThreadContext& context, const Communicator& communicator) {
    context.add({ContextKey::communicator, communicator.in_context});
    context.add({ContextKey::collective, -communicator.collectives.load(std::memory_order_relaxed)});
}

/// Receives come first, since most sends end by themselves. Of many requests, each call shows another few.
void add_requests(ThreadContext& context, const Call& call) {
    constexpr std::uint32_t most_looked_at = 16;
    const int given = call.has(Arg::count) ? call.integer(Arg::count) : 1;
    if (given <= 0 || call.word(Arg::request) == 0) return;
    const auto count = static_cast<std::uint32_t>(given);
    const std::uint32_t looked_at = std::min(count, most_looked_at);
    const std::uint32_t first = 2 * count < ThreadContext::max_fields ? 0 : hash_bits(finished_waits, 31) % count;
    bool is_whole = looked_at == count;
    for (const bool sends : {false, true}) {
        for (std::uint32_t i = first; i < first + looked_at; ++i) {
            const Partner partner =
                find_posted(call.abi.handle_at(call.pointer(Arg::request), i < count ? i : i - count));
            if ((partner.sort == Partner::Sort::receiver) == sends) is_whole &= add_partner(context, partner);
        }
    }
    if (!is_whole) context.add({ContextKey::peer, no_peer});
}

bool posts_request(const Call& call) {
    const Role role = call.function().role;
    if (role == Role::complete || role == Role::start || role == Role::free_request) return false;
    return call.has(Arg::request) || call.has(Arg::persistent);
}

Partner posted_partner(const Call& call) {
    const Role role = call.function().role;
    const bool is_counted = (role == Role::collective || role == Role::neighbors) && call.has(Arg::request);
    const auto look_up = calls_may_overlap ? known_communicator : find_communicator;
    Communicator* const communicator =
        is_counted || role == Role::transfer ? look_up(call.abi, call.handle(Arg::comm)) : nullptr;
    if (communicator == nullptr) return {.sort = Partner::Sort::unknown};
    return is_counted ? next_collective(*communicator) : message_partner(call, *communicator, call.has(Arg::source));
}

}  // namespace

void note_partners(const Call& call) {
    const Function& function = call.function();
    if (function.waiting_call == 0 || !keeps_partners) return;
    const bool is_message = function.role == Role::transfer || function.role == Role::probe;
    Communicator* communicator = nullptr;
    if (function.role != Role::complete)
        communicator = known_communicator(call.abi, call.has(Arg::comm) ? call.handle(Arg::comm) : call.abi.comm_world);
    const Partner collective = communicator != nullptr && !is_message ? next_collective(*communicator) : Partner();
    if (agent::own_slot == nullptr) return;

    ThreadContext& context = agent::own_slot->context;
    context.clear();
    context.add({ContextKey::mpi_call, partners::call_value(function.waiting_call, finished_waits)});
    if (function.role == Role::complete) return add_requests(context, call);
    if (communicator == nullptr) return;
    if (is_message) {
        add_partner(context, message_partner(call, *communicator, true));
        add_partner(context, message_partner(call, *communicator, false));
        add_progress(context, *communicator);
    } else {
        add_partner(context, collective);
    }
}

void end_partners(const Call& call) {
    const Function& function = call.function();
    if (!keeps_partners) return;
    if (function.waiting_call != 0 && agent::own_slot != nullptr) agent::own_slot->context.clear();
    if (static_cast<int>(call.result().integer) != 0) return;
    if (posts_request(call)) {
        const Partner partner = posted_partner(call);
        const Handle handle = call.handle_behind(call.has(Arg::persistent) ? Arg::persistent : Arg::request);
        if (!call.abi.is_finished(handle)) keep_posted(handle, partner);
    }
    if (function.waiting_call == 0) return;
    if (!call.found_nothing() && (!call.has(Arg::done) || *call.pointer<int>(Arg::done) != 0)) ++finished_waits;
    // One whose creation was not seen can be asked about now, unless another thread may have freed it meanwhile.
    if (call.has(Arg::comm) && !calls_may_overlap) find_communicator(call.abi, call.handle(Arg::comm));
}

}  // namespace mpisample::agent_mpi
