#pragma once

// Counts a thread's messages by peer. It also writes into the timeline how many messages the duty cycle has skipped, so
// that a reader can tell at each recorded call how many are in flight.

#include "agent/mpi/sites.hpp"
#include "format/turn_meter.hpp"

namespace mpisample::agent::mpi {

/// A view of the calling thread's tables. The thread must be attached to the tracer.
class Peers {
public:
    Peers() : counts_(tracing::traced_thread.tree.calls().mpi_counts) {}

    void count(const format::mpi::Event& event, const shared::Site& site, bool is_kept) const {
        using format::PeerField;
        using format::mpi::Kind;
        if (!is_kept && event.posts_receive()) ++counts_.skipped_posts;
        if (!is_kept && event.cancels_receive()) ++counts_.skipped_cancels;
        if (event.kind == Kind::send) {
            auto& size = counts_.sent_sizes[format::size_class_of(event.bytes)];
            size.add(format::MessageField::messages, 1);
            size.add(format::MessageField::bytes, event.bytes);
        }
        const bool has_peer = event.kind == Kind::send || event.kind == Kind::receive || event.kind == Kind::put ||
                              event.kind == Kind::get;
        shared::PeerCounts* const peer =
            has_peer && event.peer >= 0 ? find({static_cast<std::uint32_t>(event.peer)}) : nullptr;
        if (peer == nullptr) return;
        const auto add = [&](PeerField calls, PeerField bytes) {
            peer->tallies.add(calls, 1);
            peer->tallies.add(bytes, event.bytes);
        };
        if (event.kind == Kind::put) return add(PeerField::puts, PeerField::put_bytes);
        if (event.kind == Kind::get) return add(PeerField::gets, PeerField::get_bytes);
        if (event.kind == Kind::receive) {
            peer->tallies.add(PeerField::receives, 1);
            if (!is_kept && ++peer->skipped_receives == fewest_told) remember(*peer);
            return;
        }
        add(PeerField::sends, PeerField::sent_bytes);
        if (is_kept || ++peer->skipped_sends % fewest_told != 0) return;
        peer->last_send_site = format::mpi::site_key(site.callers[0].address());
        remember(*peer);
    }

    /// Passes `add` the events that say how many operations were skipped since the last such report.
    template <typename Add>
    void report_skipped(Add add) const {
        using format::mpi::Event;
        using format::mpi::Kind;
        if (counts_.skipped_posts != 0)
            add(Event{.kind = Kind::skipped_posts, .bytes = std::exchange(counts_.skipped_posts, 0)});
        if (counts_.skipped_cancels != 0)
            add(Event{.kind = Kind::skipped_cancels, .bytes = std::exchange(counts_.skipped_cancels, 0)});
        for (std::uint32_t index = std::exchange(counts_.first_to_report, 0); index != 0;) {
            shared::PeerCounts& peer = counts_.peers[index];
            index = peer.next_to_report;
            peer.is_to_report = false;
            Event event{.peer =
                            peer.range.is_block ? format::mpi::no_peer : static_cast<std::int32_t>(peer.range.first)};
            event.kind = Kind::skipped_receives;
            if ((event.bytes = std::exchange(peer.skipped_receives, 0)) != 0) add(event);
            event.kind = Kind::skipped_sends;
            event.tag = static_cast<std::int32_t>(peer.last_send_site);
            if ((event.bytes = std::exchange(peer.skipped_sends, 0)) != 0) add(event);
        }
    }

private:
    static constexpr std::uint64_t fewest_told = format::mpi::fewest_skipped_told;

    std::uint32_t& bucket(format::PeerRange range) const {
        return counts_.peer_buckets[(range.first * 0x9e3779b1U >> 16) % std::size(counts_.peer_buckets)];
    }

    shared::PeerCounts* find(format::PeerRange range) const {
        for (std::uint32_t index = bucket(range); index != 0; index = counts_.peers[index].next_in_bucket) {
            if (counts_.peers[index].range == range) return &counts_.peers[index];
        }
        return add(range);
    }

    [[gnu::noinline]] shared::PeerCounts* add(format::PeerRange range) const {
        const std::uint32_t index = counts_.last_peer.get() + 1;
        if (!range.is_block && index > shared::MpiCounts::most_single_peers)
            return find({range.first - range.first % format::PeerRange::ranks_in_block, true});
        if (index == shared::MpiCounts::most_peers) return nullptr;
        counts_.peers[index].range = range;
        counts_.peers[index].next_in_bucket = std::exchange(bucket(range), index);
        counts_.last_peer.set(index);
        return &counts_.peers[index];
    }

    void remember(shared::PeerCounts& peer) const {
        if (std::exchange(peer.is_to_report, true)) return;
        peer.next_to_report = std::exchange(counts_.first_to_report, static_cast<std::uint32_t>(&peer - counts_.peers));
    }

    shared::MpiCounts& counts_;
};

}  // namespace mpisample::agent::mpi
