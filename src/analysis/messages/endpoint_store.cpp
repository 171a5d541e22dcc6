#include "analysis/messages/endpoint_store.hpp"

#include <algorithm>
#include <iterator>

#include "base/varint.hpp"

namespace mpisample::analysis {
namespace {

constexpr std::size_t endpoints_in_a_batch = 1 << 17;

/// The bits of an endpoint's first byte. The lowest two hold its kind.
namespace packed {
constexpr unsigned kind = 3, partitioned = 4, inexact = 8, chosen = 16, matchable = 32;
constexpr unsigned new_channel = 64, new_size_or_place = 128;
}  // namespace packed

auto order_of_matching(const Endpoint& end) {
    return std::tie(end.peer, end.communicator, end.partitioned, end.tag, end.order, end.kind);
}

/// Encodes `end` as its differences from `last`. They wrap around, so every value survives the round trip.
void pack_endpoint(const Endpoint& end, const Endpoint& last, std::vector<std::uint8_t>& bytes) {
    const auto put = [&](std::uint64_t value) { base::put_varint(std::back_inserter(bytes), value); };
    const auto put_change = [&](std::uint64_t value, std::uint64_t from) {
        put(base::zigzag(static_cast<std::int64_t>(value - from)));
    };
    const auto bit = [](bool is_set, unsigned value) { return is_set ? value : 0; };
    const bool new_channel = end.communicator != last.communicator || end.tag != last.tag;
    const bool new_size_or_place = end.bytes != last.bytes || end.place != last.place;
    bytes.push_back(static_cast<std::uint8_t>(
        static_cast<unsigned>(end.kind) | bit(end.partitioned, packed::partitioned) |
        bit(end.inexact, packed::inexact) | bit(end.chosen, packed::chosen) | bit(end.matchable, packed::matchable) |
        bit(new_channel, packed::new_channel) | bit(new_size_or_place, packed::new_size_or_place)));
    if (new_channel) {
        put(end.communicator - last.communicator);
        put_change(end.tag, last.tag);
    }
    if (new_size_or_place) {
        put(end.bytes);
        put(end.place);
    }
    put_change(end.order, last.order);
    put_change(end.start_ns, last.start_ns);
    put(static_cast<std::uint64_t>(end.end_ns) - end.start_ns);
    put_change(end.call, last.call);
}

/// On entry, `end` holds the previous endpoint, to which the differences apply.
void unpack_endpoint(base::ByteReader& in, Endpoint& end) {
    const auto changed = [&](std::uint64_t from) { return from + base::unzigzag(in.uleb128()); };
    const auto first = in.read<std::uint8_t>();
    end.kind = static_cast<Endpoint::Kind>(first & packed::kind);
    end.partitioned = (first & packed::partitioned) != 0;
    end.inexact = (first & packed::inexact) != 0;
    end.chosen = (first & packed::chosen) != 0;
    end.matchable = (first & packed::matchable) != 0;
    if ((first & packed::new_channel) != 0) {
        end.communicator += in.uleb128();
        end.tag = static_cast<std::int32_t>(changed(end.tag));
    }
    if ((first & packed::new_size_or_place) != 0) {
        end.bytes = in.uleb128();
        end.place = static_cast<std::uint32_t>(in.uleb128());
    }
    end.order = changed(end.order);
    end.start_ns = static_cast<std::int64_t>(changed(end.start_ns));
    end.end_ns = static_cast<std::int64_t>(in.uleb128() + end.start_ns);
    end.call = static_cast<std::uint32_t>(changed(end.call));
}

}  // namespace

void EndpointStore::add(const Endpoint& end) {
    unpacked_.push_back(end);
    if (unpacked_.size() == endpoints_in_a_batch) pack();
}

void EndpointStore::finish() {
    if (!unpacked_.empty()) pack();
    unpacked_ = std::vector<Endpoint>();
}

void EndpointStore::pack() {
    std::stable_sort(unpacked_.begin(), unpacked_.end(),
                     [](const Endpoint& a, const Endpoint& b) { return order_of_matching(a) < order_of_matching(b); });
    Batch& batch = batches_.emplace_back();
    const Endpoint none;
    const Endpoint* last = &none;
    for (const Endpoint& end : unpacked_) {
        if (batch.sections.empty() || batch.sections.back().peer != end.peer) {
            batch.sections.push_back({end.peer, 0});
            last = &none;
        }
        pack_endpoint(end, *last, batch.bytes);
        batch.sections.back().end = static_cast<std::uint32_t>(batch.bytes.size());
        last = &end;
    }
    batch.bytes = std::vector(batch.bytes);  // Without the spare room.
    unpacked_.clear();
}

std::vector<std::int32_t> EndpointStore::peers() const {
    std::vector<std::int32_t> peers;
    for (const Batch& batch : batches_) {
        for (const Batch::Section& section : batch.sections) peers.push_back(section.peer);
    }
    std::ranges::sort(peers);
    peers.erase(std::unique(peers.begin(), peers.end()), peers.end());
    return peers;
}

auto EndpointStore::Reader::is_later() const {
    return [this](std::uint32_t a, std::uint32_t b) {
        return order_of_matching(cursors_[b].end) < order_of_matching(cursors_[a].end);
    };
}

EndpointStore::Reader::Reader(const EndpointStore& store, std::int32_t peer) {
    for (const Batch& batch : store.batches_) {
        const auto section = std::ranges::lower_bound(batch.sections, peer, {}, &Batch::Section::peer);
        if (section == batch.sections.end() || section->peer != peer) continue;
        const std::uint32_t begin = section == batch.sections.begin() ? 0 : std::prev(section)->end;
        heap_.push_back(static_cast<std::uint32_t>(cursors_.size()));
        Cursor& cursor = cursors_.emplace_back();
        cursor.in = base::ByteReader(std::span(batch.bytes).subspan(begin, section->end - begin));
        cursor.end.peer = peer;
        unpack_endpoint(cursor.in, cursor.end);
    }
    std::make_heap(heap_.begin(), heap_.end(), is_later());
    if (!heap_.empty()) std::pop_heap(heap_.begin(), heap_.end(), is_later());
}

void EndpointStore::Reader::pop() {
    Cursor& cursor = cursors_[heap_.back()];
    if (cursor.in.remaining() == 0) {
        heap_.pop_back();
    } else {
        unpack_endpoint(cursor.in, cursor.end);
        if (!is_later()(heap_.back(), heap_.front())) return;
        std::push_heap(heap_.begin(), heap_.end(), is_later());
    }
    if (!heap_.empty()) std::pop_heap(heap_.begin(), heap_.end(), is_later());
}

}  // namespace mpisample::analysis
