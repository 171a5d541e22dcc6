#pragma once

// An excerpt is the few parts of a huge ELF file that name the addresses which a rank has recorded.
//
// The symbol tables of a library such as PyTorch's take over 100 MB, and a run meets a hundredth of its functions. A
// part is a range of the file's own bytes: a symbol and its name, a function's unwind record, a PLT stub, a relocation.
// A reader lays the parts out at their offsets in a blank of the file's size. Zeros read as absent in each of those
// tables, so it then names addresses with the same code as for a whole file. More can be kept, such as a function's
// code, by choosing further ranges.
//
// What has no small part for an address is left out: DWARF, and the references by which names are guessed.

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "elf/address_index.hpp"
#include "elf/image.hpp"
#include "unwind/file_tables.hpp"

namespace mpisample::elf {

/// Chooses the parts of one file. It goes through each table once, so that an address later touches only its own parts.
class Excerpt {
public:
    /// It is not for a file without section headers, or with offsets or addresses beyond 4 GB.
    static bool is_possible(const Image& image);

    explicit Excerpt(Image image);

    base::Bytes file() const { return image_.file(); }

    /// The parts that these addresses need and that no earlier call gave, in the file's order.
    std::vector<base::Bytes> parts_for(std::span<const std::uint64_t> addresses);

    /// The mapped file has been written over, so that its parts would give the names of another build.
    bool is_overwritten() const { return checksum_of_frame() != frame_checksum_; }

private:
    struct SymbolTable {
        base::Bytes entries, names;
        AddressIndex<std::uint32_t> code, objects;  ///< Both give a symbol's number.
    };

    struct RelocationSource {
        std::uint32_t offset;  ///< In the file: of its entry, or of a packed relocation's addend.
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
    AddressIndex<RelocationSource> pointers_;  ///< By the code at which they point.
    AddressIndex<RelocationSource> slots_;     ///< By their place.

    std::unordered_set<std::uint64_t> given_;  ///< Offsets and sizes.
    std::vector<base::Bytes> new_parts_;
};

}  // namespace mpisample::elf
