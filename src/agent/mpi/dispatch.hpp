#pragma once

#include "agent/loader/redirections.hpp"
#include "agent/mpi/abi.hpp"
#include "agent/mpi/spellings.hpp"

namespace mpisample::agent_mpi {

/// The way that the calls of a function are to go. Their arguments are read only if `abi` is given, which has to stay.
agent::Redirection way_of(Spelling spelling, const Abi* abi);

}  // namespace mpisample::agent_mpi
