#pragma once

// The handlers that read MPI calls' arguments, one for each Role. Each must pass its call on exactly once.

#include "agent/mpi/call.hpp"

namespace mpisample::agent::mpi {

/// Runs a call through the handler for its role. A call into an MPI other than `running_mpi` is only passed on.
Result observe_any(const Invocation& invocation, const Abi& abi);

/// For a call into an MPI that is not `running_mpi`. Returns true if the call is to be handled: either it will
/// initialise that MPI, or that MPI turns out to be initialised and becomes `running_mpi`.
bool adopt_mpi(const Abi& abi, Role role);

/// Call it when the MPI's library has been unloaded.
void forget_mpi(const Abi& abi);

/// These calls must be handled even when nested in another, or a reused handle would be taken for the old object.
constexpr bool frees_a_handle(Role role) {
    return role == Role::free_communicator || role == Role::free_window || role == Role::close_file ||
           role == Role::free_type;
}

void on_initialize(Call& call);
void on_finalize(Call& call);
void on_open_session(Call& call);
void on_close_session(Call& call);

void on_transfer(Call& call);
void on_probe(Call& call);
void on_receive_probed(Call& call);

void on_one_sided(Call& call);
void on_access(Call& call);
void on_epoch(Call& call);
void forget_epochs(Handle window);

void on_start(Call& call);
void on_complete(Call& call);
void on_free_request(Call& call);

void on_collective(Call& call);

void on_new_communicator(Call& call);
void on_free_communicator(Call& call);

/// Windows and files, each of which belongs to a communicator.
void on_new_shared_object(Call& call);
void on_free_shared_object(Call& call);
void on_sync(Call& call);

}  // namespace mpisample::agent::mpi
