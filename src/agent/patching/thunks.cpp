#include "agent/patching/thunks.hpp"

#include <sys/mman.h>

#include <cstring>

extern "C" [[gnu::visibility("hidden")]] void mpisample_leave();

namespace mpisample::agent::patching {
namespace {

struct [[gnu::packed]] Thunk {
    std::uint8_t call_body[4] = {0xff, 0x54, 0x24, 0xe8};
    std::uint8_t push[2] = {0xff, 0x35};
    std::int32_t distance_to_true_return = THUNK_AREA_SIZE - THUNK_JUMP_OFFSET;
    std::uint8_t jump = 0xe9;
    std::int32_t distance_to_leave = 0;
    std::uint8_t trap = 0xcc;
};
static_assert(sizeof(Thunk) == THUNK_SIZE && offsetof(Thunk, push) == THUNK_RETURN_OFFSET &&
              offsetof(Thunk, jump) == THUNK_JUMP_OFFSET);

bool write_thunks() {
    const std::uintptr_t leave = offset_in_thunks(reinterpret_cast<std::uintptr_t>(&mpisample_leave));
    Thunk thunk;
    for (std::uintptr_t offset = 0; offset < THUNK_AREA_SIZE; offset += THUNK_SIZE) {
        thunk.distance_to_leave = static_cast<std::int32_t>(leave - (offset + offsetof(Thunk, trap)));
        std::memcpy(mpisample_thunks + offset, &thunk, sizeof thunk);
    }
    return mprotect(mpisample_thunks, THUNK_AREA_SIZE, PROT_READ | PROT_EXEC) == 0;
}

}  // namespace

bool prepare_thunks() {
    static constinit bool are_ready = false;
    if (!are_ready) are_ready = thunk_area_size() != 0 && write_thunks();
    return are_ready;
}

}  // namespace mpisample::agent::patching
