#pragma once

#include "format/reader.hpp"
#include "model/calls/turns.hpp"
#include "model/run.hpp"

namespace mpisample::model {

/// These implement RankReader::turns() and RankReader::standstills().
RankTurns read_turns(format::Reader& reader, const RunFile& file, std::size_t most_turns);
std::vector<Standstill> read_standstills(format::Reader& reader, const RunFile& file);

}  // namespace mpisample::model
