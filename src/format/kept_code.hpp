#pragma once

// What a rank keeps of the program's instructions in its file. docs/format.md gives the bytes.

#include <cstdint>
#include <functional>

#include "base/file.hpp"
#include "format/records.hpp"

namespace mpisample::format {

class Reader;
class Writer;

/// A hot function.
struct KeptCode {
    ModuleId module = 0;
    std::uint32_t elf_machine = 0;
    std::uint64_t address = 0;
    base::Bytes bytes;
};

void add_kept_code(Writer& writer, const KeptCode& code);

/// The bytes last only for the visit. It passes over records that are damaged, or whose module is not defined.
void read_kept_code(Reader& reader, const std::function<void(const KeptCode&)>& visit);

/// A call that was seen with another function inside it than the one that it calls.
struct CallTarget {
    Frame call;  ///< As in a stack.
    std::uint64_t target = 0;
};

void add_call_target(Writer& writer, const CallTarget& call);
void read_call_targets(Reader& reader, const std::function<void(const CallTarget&)>& visit);

/// Most ranks of a large job run the same code, so only some of them keep it.
constexpr bool keeps_code(std::uint32_t rank) {
    return rank < 64 || rank % 64 == 0;
}

}  // namespace mpisample::format
