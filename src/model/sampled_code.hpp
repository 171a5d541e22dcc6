#pragma once

// The samples by instruction, with the code around them.

#include <functional>
#include <map>
#include <vector>

#include "model/profile.hpp"

namespace mpisample::model {

/// Weights in user code, over all chosen ranks and threads.
struct AddressSamples {
    std::uint64_t self = 0;       ///< The thread was about to run the instruction here.
    std::uint64_t callees = 0;    ///< The thread was inside the call whose instruction's last byte is here.
    std::vector<StackId> stacks;  ///< Those of `self`.
};

/// The code of one function. Where no unwind rules give a function's bounds, it is all that lies between the two
/// nearest functions that have them.
struct SampledCode {
    format::Module module;
    unsigned elf_machine = 0;
    std::uint64_t address = 0;
    std::vector<std::uint8_t> bytes;
    std::map<std::uint64_t, AddressSamples> samples{};
    std::uint64_t self = 0;
};

struct SampledCodes {
    std::vector<SampledCode> found;
    std::map<std::string, std::uint64_t> missing;  ///< By module's path: the weight for which there is no code.
};

/// The functions that have at least `least` weight of their own in the stacks that are `wanted`. The code is read from
/// the binary or, if that is gone or rebuilt, from the copies in the sample files.
SampledCodes find_sampled_code(const Profile& profile, std::uint64_t least, const std::function<bool(StackId)>& wanted);

/// Symbolizes addresses of one module with files and lines, even if the profile was loaded without them.
std::vector<symbols::Chain> name_with_lines(const Profile& profile, const format::Module& module,
                                            std::span<const std::uint64_t> addresses);

}  // namespace mpisample::model
