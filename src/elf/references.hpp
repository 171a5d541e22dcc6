#pragma once

// Collects the clues in a stripped file's code from which the names of its functions can be guessed, such as the
// `__func__` string that a function passes to `assert`. They are a small fraction of the code's size, so the recorder
// keeps them instead of the code.

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "arch/machine.hpp"
#include "elf/image.hpp"

namespace mpisample::elf {

enum class Referent : std::uint8_t {
    code = 0,
    literal = 1,       ///< An identifier among the string literals.
    array = 2,         ///< An identifier that is aligned and padded as GCC does with `__func__`, and not with literals.
    reported = 3,      ///< An identifier that is passed together with the name of a source file, as by `assert`.
    jump = 4,          ///< Code that an exported function jumps to as its only instruction.
    stored = 5,        ///< Code whose address is then stored in an object.
    main = 6,          ///< The function that a program's entry point passes to the C library as `main`.
    fortran_file = 7,  ///< The name of a source file, for a message of Fortran's runtime.
};

using arch::Destination;

/// An instruction that takes the address of code or of an identifier.
struct Reference {
    std::uint64_t site = 0;
    std::uint64_t target = 0;
    Referent referent = Referent::code;
    std::string_view identifier;
    Destination destination{};  ///< For Referent::stored.
};

/// Returns the references in order of site. The scan matches byte patterns, so a few may be false. `after_each_piece`
/// lets the caller release the pages that have been read.
std::vector<Reference> scan_references(const Image& image, const std::function<void()>& after_each_piece = {});

/// The section of a kept copy that holds its references.
constexpr std::string_view references_section = ".mpisample.references";

std::vector<std::uint8_t> encode_references(const std::vector<Reference>& references);
std::vector<Reference> decode_references(base::Bytes bytes);

}  // namespace mpisample::elf
