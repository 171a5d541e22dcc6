#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "unwind/tables.hpp"

namespace mpisample::unwind {

/// The unwind tables of an ELF file, whose bytes are not trusted and must outlive this object. It sorts an index of
/// its own where the file has none in order, as after `gcc -static`. It allocates, so it is not for the agent.
class FileTables {
public:
    explicit FileTables(std::span<const std::uint8_t> elf_file);

    /// With the contents of a .debug_frame in place of the file's .eh_frame. They have to outlive this object too.
    FileTables(std::span<const std::uint8_t> elf_file, std::span<const std::uint8_t> debug_frame);

    FileTables(FileTables&&) = default;
    FileTables& operator=(FileTables&&) = default;

    /// Null if the file has no usable unwind information.
    const FrameTables* tables() const { return tables_ ? &*tables_ : nullptr; }

private:
    void make_index(bool is_section);

    std::vector<IndexEntry> own_index_;
    std::optional<FrameTables> tables_;
};

}  // namespace mpisample::unwind
