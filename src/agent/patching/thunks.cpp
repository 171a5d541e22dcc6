#include "agent/patching/thunks.hpp"

#include <sys/mman.h>

namespace mpisample::agent::patching {
namespace {

bool write_thunks() {
    for (std::uintptr_t offset = 0; offset < THUNK_AREA_SIZE; offset += THUNK_SIZE)
        arch::write_thunk(mpisample_thunks + offset);
    return mprotect(mpisample_thunks, THUNK_AREA_SIZE, PROT_READ | PROT_EXEC) == 0;
}

}  // namespace

bool prepare_thunks() {
    static constinit bool are_ready = false;
    if (!are_ready) are_ready = write_thunks();
    return are_ready;
}

}  // namespace mpisample::agent::patching
