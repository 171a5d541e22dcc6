// Tracks communicators, and gives each an id on which all its members agree without communicating.
//
// Creating a communicator is collective over its parent, so all members create a parent's children in the same order:
//
//   id = hash(the parent's id, the child's ordinal among the parent's children, the members)
//
// Calls that are not collective over a parent, such as MPI_Comm_create_group, count the communicators with the same
// members instead. A communicator whose creation was not seen is identified by its members alone, and marked ambiguous.

#include "agent/mpi/communicators.hpp"

#include <cstdlib>
#include <initializer_list>
#include <new>

#include "agent/mpi/handle_table.hpp"
#include "agent/mpi/handlers.hpp"
#include "agent/mpi/syncs.hpp"
#include "base/hash.hpp"

namespace mpisample::agent::mpi {
namespace {

using CommunicatorTable = HandleTable<Communicator*>;

constinit CommunicatorTable communicators;
constinit CommunicatorTable windows, files;
constinit std::atomic<Communicator*> world_communicator = nullptr;  ///< A shortcut past the table. Never freed.
constinit HandleTable<std::uint64_t> times_assembled;

/// A per-thread cache that avoids the lock. All entries become invalid when any handle is removed from a table.
struct RecentCommunicator {
    Handle handle = 0;
    Communicator* communicator = nullptr;
    std::uint64_t handles_taken = 0;
};
constexpr unsigned recent_bits = 2;
constinit thread_local RecentCommunicator recent_communicators[1U << recent_bits];
constinit std::atomic<std::uint64_t> handles_taken = 1;

enum Origin : std::uint64_t { self_origin, unseen_origin, derived_origin, assembled_origin };

std::uint64_t hash_of(std::initializer_list<std::uint64_t> parts) {
    return base::stable_hash(parts.begin(), parts.size() * sizeof(std::uint64_t));
}

/// The same from both sides of an intercommunicator.
std::uint64_t hash_members(const Communicator& communicator) {
    return communicator.local.hash() + communicator.remote.hash();
}

Communicator* allocate_communicator() {
    void* const memory = std::malloc(sizeof(Communicator));
    return memory != nullptr ? new (memory) Communicator : nullptr;
}

Communicator* keep_if(bool complete, Communicator* made) {
    if (const TableLock lock; !complete) made->release();
    return complete ? made : nullptr;
}

Communicator* read_communicator(const Abi& abi, Handle handle) {
    Communicator* const made = allocate_communicator();
    if (made == nullptr) return nullptr;
    abi.query.comm_rank(handle, &made->rank);
    if (handle == abi.comm_world) {
        int size = 0;
        abi.query.comm_size(handle, &size);
        made->local.set_world(size);
        return made;
    }
    int inter = 0;
    abi.query.comm_test_inter(handle, &inter);
    return keep_if(made->local.read(abi, handle, false) &&
                       (inter != 0 ? made->remote.read(abi, handle, true)
                                   : made->sources.read_sources(abi, handle, made->local, made->rank)),
                   made);
}

/// Asks MPI nothing, because the result of MPI_Comm_idup is not valid yet.
Communicator* copy_communicator(const Communicator& parent) {
    Communicator* const made = allocate_communicator();
    if (made == nullptr) return nullptr;
    made->rank = parent.rank;
    return keep_if(
        made->local.copy(parent.local) && made->remote.copy(parent.remote) && made->sources.copy(parent.sources), made);
}

/// The next three need the TableLock. The table owns one reference to each communicator, which take() passes to its
/// caller.
Communicator* look_up(CommunicatorTable& table, Handle handle) {
    Communicator* const* entry = table.find(handle);
    return entry != nullptr ? *entry : nullptr;
}

Communicator* take(CommunicatorTable& table, Handle handle) {
    Communicator* const* entry = table.find(handle);
    if (entry == nullptr) return nullptr;
    Communicator* const taken = *entry;
    table.erase(handle, entry);
    ++handles_taken;
    return taken;
}

void enter_handle(CommunicatorTable& table, Handle handle, Communicator* communicator) {
    if (Communicator* const stale = take(table, handle)) stale->release();
    if (table.add(handle, communicator) == nullptr) communicator->release();
}

/// Needs the TableLock.
void enter_communicator(Handle handle, Communicator* made) {
    const std::int32_t members = made->local.size() + made->remote.size();
    made->collectives = Counter({made->id, members, 0, CounterKey::Sort::collectives});
    enter_handle(communicators, handle, made);
}

[[gnu::noinline]] Communicator* look_up_and_remember(Handle handle, RecentCommunicator& recent) {
    const TableLock lock;
    Communicator* const known = look_up(communicators, handle);
    if (known != nullptr) recent = {handle, known, handles_taken};
    return known;
}

[[gnu::noinline]] Communicator* adopt_communicator(const Abi& abi, Handle handle) {
    Communicator* const made = read_communicator(abi, handle);
    if (made == nullptr) return nullptr;
    made->ambiguous = handle != abi.comm_world && handle != abi.comm_self;
    made->id = handle == abi.comm_world ? format::mpi::world
                                        : hash_of({made->ambiguous ? unseen_origin : self_origin, hash_members(*made)});
    const TableLock lock;
    if (look_up(communicators, handle) == nullptr) {
        enter_communicator(handle, made);
    } else {
        made->release();  // Another thread was faster.
    }
    Communicator* const adopted = look_up(communicators, handle);
    if (handle == abi.comm_world) world_communicator = adopted;
    return adopted;
}

/// The id of a communicator whose creation only its own members take part in. They cannot count a parent's children, so
/// they count how many they have created with the same parent, tag and members.
format::mpi::CommunicatorId assembled_id(const Call& call, const Communicator* parent, const Communicator& made) {
    const std::uint64_t tag = call.has(Arg::tag) ? call.integer(Arg::tag) : 0;
    const std::uint64_t key = hash_of({assembled_origin, parent != nullptr ? parent->id : 0, tag, hash_members(made)});
    const TableLock lock;
    std::uint64_t* count = times_assembled.find(key);
    if (count == nullptr) count = times_assembled.add(key, 0);
    return hash_of({key, count != nullptr ? ++*count : 0});
}

/// Removes the table's entry before the call: once MPI has freed the handle, it may give it to another thread.
void free_handle(Call& call, CommunicatorTable& table) {
    const Handle handle = call.handle_behind(Arg::result);
    Communicator* taken = nullptr;
    if (handle != call.abi.comm_world) {
        const TableLock lock;
        taken = take(table, handle);
    }
    Communicator* const synchronised = may_end_turn(call.function().role) ? taken : nullptr;
    Sync sync(call, synchronised);
    const bool freed = call.run();
    if (freed) sync.finish(call, synchronised);
    if (taken == nullptr) return;
    const TableLock lock;
    if (freed) {
        taken->release();
    } else {
        enter_handle(table, handle, taken);
    }
}

CounterKey::Sort sort_of(const Event& event) {
    if (event.kind == Kind::send) return CounterKey::Sort::sends;
    if (event.kind == Kind::signal) return CounterKey::Sort::signals;
    return event.kind == Kind::await ? CounterKey::Sort::awaits : CounterKey::Sort::receives;
}

}  // namespace

Counter* Communicator::counter_of(const Event& event) {
    return counters.find(has_wildcard(event) ? CounterKey{id, 0, 0, CounterKey::Sort::open_wildcards}
                                             : CounterKey{id, event.peer, tag_class(event), sort_of(event)});
}

std::uint64_t Communicator::count(const Event& event, int amount) {
    const TableLock lock;
    Counter* const counter = counter_of(event);
    return counter != nullptr ? counter->add(amount) : 0;
}

void Communicator::number(Event& event) {
    const TableLock lock;
    Counter* const counter = counter_of(event);
    const std::uint64_t counted = counter != nullptr ? counter->add(1) : 0;
    event.number = has_wildcard(event) ? 0 : counted;
    if (counter != nullptr) open_call.note_number(event.number, counter->last_use);
}

void Communicator::release() {
    if (--users > 0) return;
    collectives.close();
    this->~Communicator();
    std::free(this);
}

Communicator* known_communicator(const Abi& abi, Handle handle) {
    if (handle == abi.comm_world) return world_communicator.load(std::memory_order_acquire);
    RecentCommunicator& recent = recent_communicators[hash_bits(handle, recent_bits)];
    const bool holds = recent.handle == handle && recent.handles_taken == handles_taken.load(std::memory_order_relaxed);
    return holds ? recent.communicator : look_up_and_remember(handle, recent);
}

Communicator* find_communicator(const Abi& abi, Handle handle) {
    if (Communicator* const known = known_communicator(abi, handle)) return known;
    return handle != abi.comm_null ? adopt_communicator(abi, handle) : nullptr;
}

Communicator* find_window(Handle window) {
    const TableLock lock;
    return look_up(windows, window);
}

void on_new_communicator(Call& call) {
    const Role role = call.function().role;
    Sync sync(call, role != Role::assemble ? known_communicator(call.abi, call.handle(Arg::comm)) : nullptr);
    if (!call.run()) return;
    Communicator* const parent = call.has(Arg::comm) ? find_communicator(call.abi, call.handle(Arg::comm)) : nullptr;
    if (parent == nullptr && role != Role::assemble) return;
    if (role != Role::assemble) sync.finish(call, parent);
    const std::uint64_t place = role != Role::assemble ? ++parent->children : 0;

    const Handle handle = call.handle_behind(Arg::result);
    if (handle == call.abi.comm_null) return;
    Communicator* const made =
        role == Role::duplicate ? copy_communicator(*parent) : read_communicator(call.abi, handle);
    if (made == nullptr) return;
    made->ambiguous = parent != nullptr && parent->ambiguous;
    made->id = role == Role::assemble ? assembled_id(call, parent, *made)
                                      : hash_of({derived_origin, parent->id, place, hash_members(*made)});
    {
        const TableLock lock;
        enter_communicator(handle, made);
    }
    if (role == Role::assemble) sync.finish(call, known_communicator(call.abi, handle));
}

void on_free_communicator(Call& call) {
    free_handle(call, communicators);
}

void on_new_shared_object(Call& call) {
    Sync sync(call, known_communicator(call.abi, call.handle(Arg::comm)));
    if (!call.run()) return;
    Communicator* const communicator = find_communicator(call.abi, call.handle(Arg::comm));
    if (communicator == nullptr) return;
    sync.finish(call, communicator);
    const TableLock lock;
    communicator->retain();
    enter_handle(call.function().role == Role::open_file ? files : windows, call.handle_behind(Arg::result),
                 communicator);
}

void on_free_shared_object(Call& call) {
    if (call.function().role == Role::close_file) return free_handle(call, files);
    forget_epochs(call.handle_behind(Arg::result));
    free_handle(call, windows);
}

void on_sync(Call& call) {
    Communicator* communicator = nullptr;
    if (const TableLock lock; call.has(Arg::file)) {
        communicator = look_up(files, call.handle(Arg::file));
    } else {
        communicator = look_up(windows, call.handle(Arg::window));
    }
    Sync sync(call, communicator);
    if (call.run()) sync.finish(call, communicator);
}

}  // namespace mpisample::agent::mpi
