// Tracks MPI requests from their posting to their completion.
//
// MPI reuses a handle as soon as its request completes, and may give it to another thread before we have removed our
// entry. So the table can hold one handle several times. Each entry has a serial number, and a completing call
// considers only the entries that existed before it began.

#include "agent/mpi/requests.hpp"

#include "agent/mpi/array.hpp"
#include "agent/mpi/handle_table.hpp"
#include "agent/mpi/handlers.hpp"
#include "agent/mpi/shared_state.hpp"

namespace mpisample::agent::mpi {
namespace {

constexpr std::size_t requests_on_stack = 32;

struct Request {
    Event event;
    Communicator* communicator = nullptr;
    std::uint64_t created = 0;  ///< A serial number taken after MPI returned the handle.
    bool persistent = false;
    bool active = false;
    bool status_is_vague = false;  ///< Libraries leave it unfilled after MPI_Isendrecv and partitioned receives.
    std::uint32_t blocks = 1;      ///< See OpenCall::divide_size().
};

constinit HandleTable<Request> requests;

/// Deactivates a request, removes it from the table unless it is persistent, and holds a copy for recording.
class EndedRequest {
public:
    /// By now MPI may have given the handle to another thread, so only what existed at `before_call` counts.
    EndedRequest(Handle handle, std::uint64_t before_call, bool freed) {
        const TableLock lock;
        Request* const found = requests.find(handle, [=](const Request& r) { return r.created <= before_call; });
        if (found == nullptr) return;
        request = *found;
        found->active = false;
        erased_ = freed || !found->persistent;
        if (erased_) requests.erase(handle, found);
    }
    EndedRequest(const EndedRequest&) = delete;
    EndedRequest& operator=(const EndedRequest&) = delete;

    ~EndedRequest() {
        if (!erased_) return;
        const TableLock lock;
        request.communicator->release();
    }

    Request request;

private:
    bool erased_ = false;
};

void record_end(const Call& call, const Request& request, Kind kind) {
    Event event = request.event;
    event.kind = kind;
    record(call, *request.communicator, event);
}

void record_completion(const Call& call, const Request& request, Status status, bool damaged) {
    const Event& posted = request.event;
    const bool is_receive = posted.kind == Kind::receive_posted;
    const bool cancellable = (is_receive || posted.kind == Kind::send) && !request.status_is_vague;
    if (cancellable && status.cancelled) {
        request.communicator->count(posted, -1);
        return record_end(call, request, Kind::cancelled);
    }
    if (!is_receive) {
        record_end(call, request, Kind::completed);
        return record_neighbors(call, *request.communicator, posted);
    }
    if (request.status_is_vague) status.bytes = posted.bytes;
    const bool inexact = damaged || (request.status_is_vague && !posted.has(flag::partitioned));
    record(call, *request.communicator, counted_arrival(*request.communicator, posted, status, inexact));
}

using Handles = Array<Handle, requests_on_stack>;
using Statuses = Array<StatusSpace, requests_on_stack>;

bool copy_handles(const Call& call, int count, Handles& handles) {
    if (count <= 0 || call.word(Arg::request) == 0 || !handles.allocate(count)) return false;
    for (int i = 0; i < count; ++i) handles[i] = call.abi.handle_at(call.pointer(Arg::request), i);
    return true;
}

/// One call of the MPI_Wait and MPI_Test families.
class Completion {
public:
    Completion(Call& call, Handles& handles, Statuses& statuses)
        : call_(call),
          handles_(handles),
          statuses_(statuses),
          count_(call.has(Arg::count) ? call.integer(Arg::count) : 1) {}

    /// Saves the handles, which MPI overwrites, and replaces MPI_STATUS_IGNORE, since only a status says what arrived.
    bool prepare() {
        if (!copy_handles(call_, count_, handles_)) return false;
        if (open_call.shows_pending()) show_pending();
        if (!call_.ignores_status()) return true;
        const std::size_t statuses = finishes_one() ? 1 : count_;
        if (!statuses_.allocate(statuses)) return false;
        for (std::size_t i = 0; i < statuses; ++i) statuses_[i] = {};
        call_.replace_status(statuses_.data());
        return true;
    }

    void finish(int error_class) {
        error_class_ = error_class;
        if (error_class == 0 && call_.found_nothing()) return;
        if (!call_.has(Arg::index)) {
            for (int i = 0; i < count_; ++i) finish_request(i, i);
            return;
        }
        const int done = call_.has(Arg::done) ? *call_.pointer<int>(Arg::done) : 1;
        for (int i = 0; i < done && i < count_; ++i) finish_request(call_.pointer<int>(Arg::index)[i], i);
    }

    /// Whether the call has completed an operation that we were tracking.
    bool has_found() const { return has_found_; }

private:
    void show_pending() {
        const TableLock lock;
        for (int i = 0; i < count_; ++i) {
            if (call_.abi.is_finished(handles_[i])) continue;
            const Request* const found = requests.find(handles_[i]);
            if (found != nullptr && found->active) open_call.show_pending(found->event);
        }
    }

    bool finishes_one() const { return call_.has(Arg::index) && !call_.has(Arg::done); }

    void finish_request(int index, int status_index) {
        if (index < 0 || index >= count_ || call_.abi.is_finished(handles_[index])) return;
        const Status status = call_.abi.status_at(call_.pointer(Arg::status), status_index);
        const bool error_in_status = error_class_ == call_.abi.error_in_status;
        if (error_in_status && status.error == call_.abi.error_pending) return;
        const EndedRequest ended(handles_[index], before_call_, false);
        if (!ended.request.active) return;
        has_found_ = true;
        record_completion(call_, ended.request, status, error_in_status ? status.error != 0 : error_class_ != 0);
    }

    Call& call_;
    Handles& handles_;
    Statuses& statuses_;
    int count_;
    int error_class_ = 0;
    bool has_found_ = false;
    std::uint64_t before_call_ = Serial::latest();
};

/// Open MPI replaces a persistent request whose last message is still on its way, so the handle may have changed.
void start_request(const Call& call, Handle before, Handle after, std::uint64_t before_call) {
    const auto existed = [=](const Request& r) { return r.persistent && r.created <= before_call; };
    Request* started = nullptr;
    if (const TableLock lock; (started = requests.find(before, existed)) != nullptr) {
        started->active = true;
        started->event.serial = Serial::next();
        if (after != before) {
            Request moved = *started;
            moved.created = moved.event.serial;
            requests.erase(before, started);
            started = requests.add(after, moved);  // This reuses the node just erased, so it cannot fail.
        }
    }
    if (started == nullptr) return;
    if (started->event.kind == Kind::collective) {
        open_call.note_number(++started->event.number, started->communicator->collectives.last_use);
        open_call.divide_size(started->blocks);
    } else {
        started->communicator->number(started->event);
    }
    record(call, *started->communicator, started->event);
}

}  // namespace

void post(const Call& call, Communicator& communicator, Event event) {
    if (!call.gives_request()) return record(call, communicator, event);
    const bool persistent = call.has(Arg::persistent);

    const Handle handle = call.handle_behind(persistent ? Arg::persistent : Arg::request);
    const bool finished = call.abi.is_finished(handle);
    event.flags |= finished ? flag::nonblocking | flag::finished : flag::nonblocking;
    if (!persistent) record(call, communicator, event);
    if (finished) return;

    // MPI_Imrecv's event has the serial of its MPI_Mprobe, which is too old to tell the uses of a handle apart.
    const std::uint64_t stamp = call.has(Arg::message) ? Serial::next() : event.serial;
    const TableLock lock;
    const bool vague = event.has(flag::partitioned) || (call.has(Arg::dest) && call.has(Arg::source));
    if (requests.add(handle, {event, &communicator, stamp, persistent, !persistent, vague, open_call.blocks()}) !=
        nullptr)
        communicator.retain();
}

Event arrival(const Communicator& communicator, Event posted, const Status& status, bool damaged) {
    posted.kind = Kind::receive;
    if (posted.peer == format::mpi::any_peer) {
        posted.peer = communicator.peers().world_rank(status.source);
        posted.flags |= flag::wildcard;
    }
    if (posted.tag == format::mpi::any_tag) posted.tag = status.tag;
    posted.flags &= ~flag::inexact;
    if (damaged) {
        posted.flags |= flag::inexact;
    } else {
        posted.bytes = status.bytes;
    }
    return posted;
}

Event counted_arrival(Communicator& communicator, const Event& posted, const Status& status, bool damaged) {
    Event arrived = arrival(communicator, posted, status, damaged);
    if (!has_wildcard(posted)) return arrived;
    communicator.count(posted, -1);
    communicator.number(arrived);
    return arrived;
}

void record_neighbors(const Call& call, Communicator& communicator, const Event& collective) {
    if (!collective.has(flag::neighbors) || !open_call.is_kept()) return;
    Event event = communicator.event(Kind::await);
    event.flags |= flag::neighbors;
    event.tag = collective.tag;
    event.number = collective.number;
    for (int place = 0; place < communicator.sources.size(); ++place) {
        event.peer = communicator.sources.world_rank(place);
        record(call, communicator, event);
    }
}

void on_start(Call& call) {
    const int count = call.has(Arg::count) ? call.integer(Arg::count) : 1;
    Handles before;
    const bool copied = copy_handles(call, count, before);
    const std::uint64_t before_call = Serial::latest();
    if (!call.run()) return;
    for (int i = 0; i < count; ++i) {
        const Handle after = call.abi.handle_at(call.pointer(Arg::request), i);
        start_request(call, copied ? before[i] : after, after, before_call);
    }
}

void on_complete(Call& call) {
    Handles handles;
    Statuses statuses;
    Completion completion(call, handles, statuses);
    const bool prepared = completion.prepare();
    const bool succeeded = call.run();
    const int error_class = succeeded || !prepared ? 0 : call.error_class();
    if (prepared && (succeeded || error_class == call.abi.error_truncate || error_class == call.abi.error_in_status))
        completion.finish(error_class);
    if (call.function().polls() && !completion.has_found()) open_call.found_nothing();
}

void on_free_request(Call& call) {
    const Handle handle = call.handle_behind(Arg::request);
    const std::uint64_t before_call = Serial::latest();
    if (!call.run()) return;
    const EndedRequest ended(handle, before_call, true);
    if (!ended.request.active) return;
    if (ended.request.event.kind == Kind::receive_posted) {
        if (traces_calls) count_unrecorded(ended.request.event);
    } else {
        record_end(call, ended.request, Kind::completed);
    }
}

}  // namespace mpisample::agent::mpi
