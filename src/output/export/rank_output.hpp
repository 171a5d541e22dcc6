#pragma once

#include <functional>
#include <string>

#include "model/profile.hpp"
#include "output/output_file.hpp"

namespace mpisample::output {

using RankWrite = std::function<void(std::string_view)>;

/// Encodes the ranks on all cores, and writes what `encode` gives in the order of the ranks. While earlier ranks are
/// still being written, a rank buffers a bounded amount and then waits.
void write_ranks(const model::Profile& profile, OutputFile& file,
                 const std::function<void(std::size_t index, model::RankReader&, const RankWrite&)>& encode);

/// `rank 3 (host)`
std::string rank_title(const model::RunFile& rank);

/// `program 4711 thread 0`
std::string thread_title(const format::Thread& thread);

/// Any bytes as a JSON string, with its quotes.
std::string json_string(std::string_view bytes);

}  // namespace mpisample::output
