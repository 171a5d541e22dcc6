#pragma once

// The exact counts of a thread's MPI calls: by site and size, and by peer. docs/trace-format.md gives the bytes.

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "format/trace_records.hpp"

namespace mpisample::format {

/// The bit width of a size, so the classes are 0, 1, 2-3, 4-7 bytes and so on.
constexpr std::uint32_t size_class_of(std::uint64_t bytes) {
    return static_cast<std::uint32_t>(std::bit_width(bytes));
}
constexpr std::uint32_t size_classes = 65;

/// Of a call that has no size, such as MPI_Wait.
constexpr std::uint32_t no_size_class = size_classes;

constexpr std::uint64_t least_bytes_of(std::uint32_t size_class) {
    return size_class == 0 ? 0 : std::uint64_t{1} << (size_class - 1);
}
constexpr std::uint64_t most_bytes_of(std::uint32_t size_class) {
    return size_class == 0 ? 0 : 2 * least_bytes_of(size_class) - 1;
}

/// A group of counters that are summed and serialised together. `Field` is an enum that names them and ends with
/// `count`.
template <typename Field>
struct Tallies : std::array<std::uint64_t, static_cast<std::size_t>(Field::count)> {
    std::uint64_t& of(Field field) { return (*this)[static_cast<std::size_t>(field)]; }
    std::uint64_t of(Field field) const { return (*this)[static_cast<std::size_t>(field)]; }

    void operator+=(const Tallies& more) {
        for (std::size_t field = 0; field < this->size(); ++field) (*this)[field] += more[field];
    }
};

enum class CallField : std::uint8_t {
    calls,
    time,   ///< In ticks in the file. The model converts it to nanoseconds.
    bytes,  ///< The bytes that a call sends or, if it sends none, those that it receives.
    sent,
    received,
    count,
};
enum class PeerField : std::uint8_t { sends, sent_bytes, receives, puts, put_bytes, gets, get_bytes, count };
enum class MessageField : std::uint8_t { messages, bytes, count };

/// One world rank, or a block of them where a thread has too many peers.
struct PeerRange {
    static constexpr std::uint32_t ranks_in_block = 256;

    std::uint32_t first = 0;
    bool is_block = false;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a defaulted comparison for a pointer.
    friend auto operator<=>(const PeerRange&, const PeerRange&) = default;
};

/// The increase of a thread's counts since its previous record.
struct MpiCounts {
    /// The call path of a FunctionKind::counted_mpi, which identifies the call site, and a size class.
    using SiteAndSize = std::pair<CallPathId, std::uint32_t>;

    ThreadId thread = 0;
    std::uint64_t now_ticks = 0;
    std::uint64_t uncounted = 0;
    std::string library{};  ///< How the MPI names itself. Only a file's first record has it.
    std::map<SiteAndSize, Tallies<CallField>> calls{};
    std::map<PeerRange, Tallies<PeerField>> peers{};
    std::map<std::uint32_t, Tallies<MessageField>> sent_sizes{};  ///< Of point-to-point messages, by size class.

    /// A probe records which functions inside the MPI library one collective call went through, which reveals the
    /// algorithm. The value is a chain of FunctionKind::caller paths, one for each place. The number in the key tells
    /// apart calls of one site and size that differ in other arguments.
    std::map<std::pair<SiteAndSize, std::uint32_t>, CallPathId> probes{};

    bool empty() const { return calls.empty() && peers.empty() && probes.empty() && uncounted == 0; }
};

void add_mpi_counts(Writer& writer, const MpiCounts& counts);

/// The sums of each thread's records. Every id in them is defined.
std::map<ThreadId, MpiCounts> read_mpi_counts(Reader& reader, const TraceSummary& summary);

}  // namespace mpisample::format
