#pragma once

#include "agent/loader/redirections.hpp"
#include "agent/mpi/abi.hpp"
#include "agent/mpi/spellings.hpp"

namespace mpisample::agent_mpi {

/// What is to become of the calls of a function. Their arguments are read only if `abi` is given, which has to stay.
agent::Redirection redirection_for(Spelling spelling, const Abi* abi);

}  // namespace mpisample::agent_mpi
