#pragma once

// The instructions of a hot function, which a rank keeps in its file. docs/format.md gives the bytes.

#include <cstdint>
#include <functional>

#include "base/file.hpp"
#include "format/records.hpp"

namespace mpisample::format {

class Reader;
class Writer;

struct KeptCode {
    ModuleId module = 0;
    std::uint32_t elf_machine = 0;
    std::uint64_t address = 0;
    base::Bytes bytes;
};

void add_kept_code(Writer& writer, const KeptCode& code);

/// The bytes last only for the visit. It passes over records that are damaged, or whose module is not defined.
void read_kept_code(Reader& reader, const std::function<void(const KeptCode&)>& visit);

/// Most ranks of a large job run the same code, so only some of them keep it.
constexpr bool keeps_code(std::uint32_t rank) {
    return rank < 64 || rank % 64 == 0;
}

}  // namespace mpisample::format
