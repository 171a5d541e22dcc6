#pragma once

#include "agent/loader/redirections.hpp"
#include "agent/mpi/abi.hpp"
#include "agent/mpi/spellings.hpp"

namespace mpisample::agent::mpi {

/// The Redirection for one MPI symbol. With a null `abi` the calls are timed but their arguments are not read.
/// Otherwise `abi` must outlive the redirection.
agent::Redirection redirection_for(Spelling spelling, const Abi* abi);

}  // namespace mpisample::agent::mpi
