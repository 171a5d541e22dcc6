#include "agent/mpi/counters.hpp"

#include "agent/tracing/connection.hpp"

namespace mpisample::agent::mpi {
namespace {

using channel::shared::Counters;

constinit std::uint32_t peer_counters_in_use = 0;

/// The channel's entries for freed communicators. They keep their counts, and are reused only when no others are left.
constinit HandleTable<channel::shared::Counter*> closed_entries;

channel::shared::Counter* take_entry(Counters& all) {
    if (all.used < Counters::capacity) {
        if (const std::uint32_t place = all.used++; place < Counters::capacity) return &all.entries[place];
    }
    channel::shared::Counter* const* closed = closed_entries.find(0);
    if (closed == nullptr) return nullptr;
    channel::shared::Counter* const entry = *closed;
    closed_entries.erase(0, closed);
    return entry;
}

void note_missing_counter() {
    if (Counters* const all = agent::tracing::counters()) all->is_incomplete = true;
}

}  // namespace

Counter::Counter(const CounterKey& key) {
    Counters* const all = agent::tracing::counters();
    shown_ = all != nullptr ? take_entry(*all) : nullptr;
    if (shown_ == nullptr) {
        note_missing_counter();
        return;
    }
    shown_->count.set(0);
    shown_->key = key;
}

void Counter::close() const {
    if (shown_ != nullptr) closed_entries.add(0, shown_);
}

PeerCounters::~PeerCounters() {
    peer_counters_in_use -= counters_.size();
    counters_.drain([](const Counter& counter) { counter.close(); });
    counters_.free_memory();
}

[[gnu::noinline]] Counter* PeerCounters::add(std::uint64_t place, const CounterKey& key) {
    Counter* const made = peer_counters_in_use < Counters::capacity ? counters_.add(place, {}) : nullptr;
    if (made == nullptr) {
        note_missing_counter();
        return nullptr;
    }
    ++peer_counters_in_use;
    *made = Counter(key);
    return made;
}

}  // namespace mpisample::agent::mpi
