#pragma once

// An "excerpt" holds just those parts of a huge ELF file that are needed to symbolise the addresses one rank has
// recorded.
//
// The symbol tables of a library such as PyTorch's take over 100 MB, and a run samples a hundredth of its functions. A
// part is a range of the file's own bytes: a symbol and its name, a function's FDE, a PLT stub, a relocation. A reader
// copies the parts to their original offsets in a zero-filled buffer of the file's size. Zeros read as "no entry" in
// each of those tables, so the reader can then use the same code as for a whole file. Keeping more, such as a
// function's code, only takes choosing further ranges.
//
// Data that cannot be split into small parts by address is left out: DWARF, and the references from which the names of
// stripped functions are guessed.

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "elf/address_index.hpp"
#include "elf/image.hpp"
#include "unwind/file_tables.hpp"

namespace mpisample::elf {

/// Chooses the parts of one file. It indexes each table once, so that each address later touches only its own parts.
class Excerpt {
public:
    /// False for a file without section headers, or with offsets or addresses beyond 4 GB.
    static bool is_possible(const Image& image);

    explicit Excerpt(Image image);

    base::Bytes file() const { return image_.file(); }

    /// The parts that these addresses need and that no earlier call has returned, in order of offset.
    std::vector<base::Bytes> parts_for(std::span<const std::uint64_t> addresses);

    /// Whether the mapped file has been overwritten, so that further parts would come from another build.
    bool is_overwritten() const { return checksum_of_frame() != frame_checksum_; }

private:
    struct SymbolTable {
        base::Bytes entries, names;
        AddressIndex<std::uint32_t> code, objects;  ///< The value is the symbol's index in `entries`.
    };

    struct RelocationSource {
        std::uint32_t offset;  ///< The file offset of the Elf64_Rela, or of a packed relocation's addend.
        std::uint32_t place;
    };

    SymbolTable index_symbols(std::uint32_t table_type) const;
    void index_relocations();
    std::vector<base::Bytes> frame() const;
    std::uint32_t checksum_of_frame() const;

    bool add(base::Bytes part);
    void add_symbol(const SymbolTable& table, std::uint32_t number);
    bool add_symbols_at(std::uint64_t address);
    void add_stub(const Section& plt, std::uint64_t address);
    void add_unwind_record(std::uint64_t address);
    void add_pointer_to(std::uint64_t function);

    Image image_;
    std::uint32_t frame_checksum_;
    SymbolTable dynamic_symbols_, all_symbols_;

    // Only addresses without a symbol need these, so they are made on demand.
    std::optional<unwind::FileTables> unwind_tables_;
    bool has_indexed_relocations_ = false;
    AddressIndex<RelocationSource> pointers_;     ///< Relative relocations, by the code that they point to.
    AddressIndex<RelocationSource> got_entries_;  ///< Relocations of GOT entries, by the entry's address.

    std::unordered_set<std::uint64_t> given_;  ///< The parts returned so far, as offset << 32 | size.
    std::vector<base::Bytes> new_parts_;
};

}  // namespace mpisample::elf
