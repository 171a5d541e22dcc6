#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "unwind/tables.hpp"

namespace mpisample::unwind {

/// The unwind tables of an ELF file, whose bytes are not trusted and must outlive this object. If the file has no
/// sorted .eh_frame_hdr, as after `gcc -static`, it builds an index itself. It allocates, so the agent cannot use it.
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
