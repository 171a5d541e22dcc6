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
    std::uint64_t callees = 0;    ///< It was in the call whose last byte is here.
    std::vector<StackId> stacks;  ///< Those of `self`.
};

/// A function, or what lies between two where there are no unwind rules to tell their bounds.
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

/// Those with at least `least` weight in the stacks that are `wanted`. The code comes from the binary, or from the run
/// where that is gone or rebuilt.
SampledCodes find_sampled_code(const Profile& profile, std::uint64_t least, const std::function<bool(StackId)>& wanted);

/// With lines, for addresses of one module.
std::vector<symbols::Chain> name_with_lines(const Profile& profile, const format::Module& module,
                                            std::span<const std::uint64_t> addresses);

}  // namespace mpisample::model
