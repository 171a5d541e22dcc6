#pragma once

#include <cstdint>

#include "agent/mpi/members.hpp"

namespace mpisample::agent_mpi {

/// The number by which samples refer to these members. The wrapper is told of them the first time. Needs the TableLock.
std::uint32_t group_number(const Members& local, const Members& remote);

}  // namespace mpisample::agent_mpi
