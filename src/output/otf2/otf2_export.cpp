#include <fmt/core.h>

#include "base/error.hpp"
#include "output/otf2/otf2.hpp"
#include "output/otf2/otf2_events.hpp"

namespace mpisample::output {
namespace {

/// OTF2 wants a location for every member of a communicator.
void write_absent_ranks(OTF2_Archive* archive, otf2::Definitions& definitions) {
    analysis::RankTrace absent;
    absent.header.host = "not recorded";
    for (std::uint32_t rank = 0; rank < definitions.world_size(); ++rank) {
        absent.header.rank = rank;
        if (!definitions.has_rank(rank)) otf2::write_rank(archive, definitions, absent, 0, {});
    }
}

}  // namespace

void export_otf2(const analysis::Run& run, const analysis::Selection& selection, const std::string& folder) {
    if (folder.empty() || folder == "-") throw base::UsageError("an OTF2 archive is a folder; name one with -o");
    analysis::Selection every_thread = selection;
    every_thread.threads = analysis::ThreadChoice::all;
    const analysis::Traces traces(run, every_thread);
    if (traces.empty()) {
        throw base::Error("OTF2 holds traced calls, and this run has none; record it with --trace-mpi or --trace");
    }

    otf2::Archive archive(folder);
    otf2::Definitions definitions;
    std::uint64_t left_out = 0;
    std::uint64_t incomplete_ranks = 0;
    otf2::check(OTF2_Archive_OpenEvtFiles(archive.get()));
    for (std::size_t index = 0; index < run.files.size(); ++index) {
        if (definitions.has_rank(run.files[index].rank)) continue;
        const analysis::RankTrace trace = traces.read(index);
        incomplete_ranks += trace.first_drop_ns ? 1 : 0;
        left_out += otf2::write_rank(archive.get(), definitions, trace, run.files[index].start_ns, selection);
    }
    write_absent_ranks(archive.get(), definitions);
    otf2::check(OTF2_Archive_CloseEvtFiles(archive.get()));
    definitions.write(archive.get(), run.start_unix_ns);
    archive.commit();

    if (incomplete_ranks > 0) {
        base::tell(fmt::format("timelines lack calls, as after --trace-max-size or on a full disk, on {} of the ranks",
                               incomplete_ranks));
    }
    if (left_out > 0) {
        base::tell(
            fmt::format("{} neighbourhood collectives or messages to other jobs appear as calls only", left_out));
    }
}

}  // namespace mpisample::output
