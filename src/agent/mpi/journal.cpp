#include "agent/mpi/journal.hpp"

#include "agent/mpi/handle_table.hpp"
#include "agent/mpi/shared_state.hpp"
#include "base/hash.hpp"

namespace mpisample::agent::mpi {
namespace {

/// Bounds the memory of a program that uses ever new tags while tracing is off.
constexpr std::size_t most_unrecorded_channels = 1 << 16;

constinit HandleTable<Event> unrecorded;
constinit std::atomic<bool> has_unrecorded = false;
constinit std::uint64_t first_uncounted_serial = 0;

void add_members(const Communicator& communicator, bool remote) {
    const Members& members = remote ? communicator.remote : communicator.local;
    for (int rank = 0; rank < members.size();) {
        format::mpi::MemberRun run = members.run_from(rank);
        run.communicator = communicator.id;
        run.remote = remote;
        open_call.add(run);
        rank += static_cast<int>(run.count);
    }
}

[[gnu::noinline]] void announce(Communicator& communicator) {
    add_members(communicator, false);
    add_members(communicator, true);
    communicator.announced = open_call.hand_over();
}

[[gnu::noinline]] void add_unrecorded() {
    const TableLock lock;
    unrecorded.drain([](const Event& count) { open_call.add(count); });
    if (first_uncounted_serial != 0) {
        open_call.add(Event{.kind = Kind::lost_count, .serial = first_uncounted_serial});
    }
    first_uncounted_serial = 0;
    has_unrecorded = false;
}

}  // namespace

void record(const Call& call, Communicator& communicator, const Event& event) {
    if (!call.is_outermost()) return;
    const bool is_kept = open_call.is_kept();
    open_call.count(event);
    if (open_call.is_traced()) {
        if (has_unrecorded.load(std::memory_order_relaxed)) add_unrecorded();
        if (!communicator.announced.load(std::memory_order_relaxed) && event.kind != Kind::sync) announce(communicator);
    } else if (traces_calls && (event.kind == Kind::send || event.kind == Kind::receive)) {
        count_unrecorded(event);
    }
    if (is_kept) open_call.add(event);
}

[[gnu::noinline]] void count_unrecorded(Event event) {
    Event channel = event;
    channel.kind = event.kind == Kind::send ? Kind::unrecorded_sends : Kind::unrecorded_receives;
    channel.flags &= flag::partitioned;
    channel.bytes = channel.number = 0;
    const std::int32_t parts[] = {static_cast<std::int32_t>(channel.kind), channel.flags, channel.peer, channel.tag};
    const std::uint64_t key = base::stable_hash(parts, sizeof parts, hash_bits(channel.communicator, 64));

    const TableLock lock;
    Event* count = unrecorded.find(key);
    if (count == nullptr && unrecorded.size() < most_unrecorded_channels) count = unrecorded.add(key, channel);
    if (count != nullptr && event.peer != format::mpi::any_peer && event.tag != format::mpi::any_tag) {
        ++count->bytes;
    } else if (first_uncounted_serial == 0) {
        first_uncounted_serial = event.serial;
    }
    has_unrecorded.store(true, std::memory_order_relaxed);
}

}  // namespace mpisample::agent::mpi
