#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "base/byte_reader.hpp"
#include "format/mpi_events.hpp"

namespace mpisample::analysis {

/// One end of a message (a send or a receive), a probe for one, or a gap: a run of ends that were not recorded.
struct Endpoint {
    // A probe that matches a message has the same `order` as its receive.
    enum class Kind : std::uint8_t { probe, message, gap };

    format::mpi::CommunicatorId communicator = 0;
    std::uint64_t order = 0;    ///< Its position in the rank's order of posting.
    std::uint64_t bytes = 0;    ///< For a gap, its number of messages.
    std::int64_t start_ns = 0;  ///< Of the call that posted a send, or that completed a receive. On the run's clock.
    std::int64_t end_ns = 0;    ///< Not for a send.
    std::int32_t peer = 0;
    std::int32_t tag = 0;
    std::uint32_t call = 0;   ///< Ends that one call received together share a number from 1. Otherwise 0.
    std::uint32_t place = 0;  ///< In Rank::places.
    Kind kind = Kind::message;
    bool partitioned = false;
    bool inexact = false;
    bool chosen = false;     ///< It counts in the results.
    bool matchable = false;  ///< Its position among the messages of its channel is known.

    /// Between two ranks, MPI matches the messages of one channel in the order of posting: they do not overtake each
    /// other.
    auto channel() const { return std::tuple(communicator, partitioned, tag); }

    bool is_gap() const { return kind == Kind::gap; }
};

/// Holds endpoints in about ten bytes each, as sorted and delta-encoded batches. A Reader merges the batches.
class EndpointStore {
public:
    void add(const Endpoint& end);

    /// After the last add(), and before any reading.
    void finish();

    /// In rising order.
    std::vector<std::int32_t> peers() const;

    /// Gives the endpoints with one peer, by channel and then in order.
    class Reader {
    public:
        Reader(const EndpointStore& store, std::int32_t peer);

        /// Null at the end. It lasts until the next pop().
        const Endpoint* front() const { return heap_.empty() ? nullptr : &cursors_[heap_.back()].end; }
        void pop();

    private:
        struct Cursor {
            base::ByteReader in;
            Endpoint end;
        };
        auto is_later() const;

        std::vector<Cursor> cursors_;

        /// Indices of cursors. The last is the earliest, and the others form a heap.
        std::vector<std::uint32_t> heap_;
    };

private:
    struct Batch {
        struct Section {
            std::int32_t peer;
            std::uint32_t end;  ///< In `bytes`.
        };
        std::vector<Section> sections;
        std::vector<std::uint8_t> bytes;
    };
    void pack();

    std::vector<Endpoint> unpacked_;
    std::vector<Batch> batches_;
};

}  // namespace mpisample::analysis
