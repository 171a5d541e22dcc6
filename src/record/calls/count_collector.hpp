#pragma once

#include <vector>

#include "channel/mpi_counts.hpp"
#include "record/calls/path_table.hpp"

namespace mpisample::record::calls {

/// Reads one thread's counts of its MPI calls. The program can overwrite them, so every index is checked.
class CountCollector {
public:
    CountCollector(const channel::shared::MpiCounts& counts, PathTable& paths) : counts_(counts), paths_(paths) {}

    /// The increase since the last call. The PathTable must be written to the file before the result is.
    format::MpiCounts take_news();

private:
    format::CallPathId chain_of(std::span<const base::PackedFrame> outermost_first);
    format::MpiCounts::SiteAndSize site_and_size(std::uint32_t size);
    void add_changed_probe(std::uint32_t index, format::MpiCounts& news);

    const channel::shared::MpiCounts& counts_;
    PathTable& paths_;
    std::vector<format::CallPathId> site_paths_{format::no_call_path};
    std::vector<format::Tallies<format::CallField>> sizes_;
    std::vector<format::Tallies<format::PeerField>> peers_;
    std::array<format::Tallies<format::MessageField>, format::size_classes> sent_sizes_{};
    std::vector<std::uint32_t> probe_versions_;
    std::uint64_t uncounted_ = 0;
};

}  // namespace mpisample::record::calls
