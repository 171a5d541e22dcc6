#pragma once

#include <elf.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace mpisample::channel {

/// Enough of a program's file to hold the name of its dynamic linker.
using FileHead = std::array<char, 1024>;

/// Whether the program's dynamic linker would complain about the agent: it is 32-bit, or musl's.
inline bool rejects_agent(const FileHead& head) {
    constexpr std::string_view elf = ELFMAG, musl = "/ld-musl";
    return std::equal(elf.begin(), elf.end(), head.begin()) &&
           (head[EI_CLASS] == ELFCLASS32 ||
            std::search(head.begin(), head.end(), musl.begin(), musl.end()) != head.end());
}

}  // namespace mpisample::channel
