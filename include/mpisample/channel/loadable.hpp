#pragma once

#include <elf.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "mpisample/base/byte_reader.hpp"

namespace mpisample::channel {

/// Enough of a program's file to hold the name of its dynamic linker.
using FileHead = std::array<char, 1024>;

/// Whether the program's dynamic linker would complain about the agent: it is 32-bit, or musl's.
inline bool rejects_agent(const FileHead& head) {
    base::ByteReader reader({reinterpret_cast<const std::uint8_t*>(head.data()), head.size()});
    const auto file = reader.read<Elf64_Ehdr>();
    if (!std::equal(file.e_ident, file.e_ident + SELFMAG, ELFMAG)) return false;
    if (file.e_ident[EI_CLASS] == ELFCLASS32) return true;
    reader.seek(file.e_phoff);
    for (unsigned i = 0; i < file.e_phnum && reader.ok(); ++i) {
        const auto segment = reader.read<Elf64_Phdr>();
        if (segment.p_type != PT_INTERP) continue;
        reader.seek(segment.p_offset);
        const auto path = reader.take(segment.p_filesz);
        constexpr std::string_view musl = "musl";
        return std::search(path.begin(), path.end(), musl.begin(), musl.end()) != path.end();
    }
    return false;
}

}  // namespace mpisample::channel
