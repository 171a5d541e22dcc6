#pragma once

// The parts of the program's machine code that a rank copies into its sample file, so that reports can use them after
// the binary is gone. docs/format.md gives the bytes.

#include <cstdint>
#include <functional>

#include "base/file.hpp"
#include "format/records.hpp"

namespace mpisample::format {

class Reader;
class Writer;

/// The instructions of a function that has many samples.
struct KeptCode {
    ModuleId module = 0;
    std::uint32_t elf_machine = 0;
    std::uint64_t address = 0;
    base::Bytes bytes;
};

void add_kept_code(Writer& writer, const KeptCode& code);

/// KeptCode::bytes is valid only during the visit. Records that are damaged, or whose module is not defined, are
/// skipped.
void read_kept_code(Reader& reader, const std::function<void(const KeptCode&)>& visit);

/// Evidence of a tail call: the instruction `call` calls `target`, but a stack showed another function directly below
/// it. With this, a reader can put the missing frame back.
struct CallTarget {
    Frame call;  ///< The return address less one, as in a stack.
    std::uint64_t target = 0;
};

void add_call_target(Writer& writer, const CallTarget& call);
void read_call_targets(Reader& reader, const std::function<void(const CallTarget&)>& visit);

/// Whether a rank writes KeptCode. Most ranks of a large job run the same code, so only some of them do.
constexpr bool keeps_code(std::uint32_t rank) {
    return rank < 64 || rank % 64 == 0;
}

}  // namespace mpisample::format
