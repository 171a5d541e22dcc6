#pragma once

#include <optional>
#include <string>

#include "base/file.hpp"
#include "elf/image.hpp"

namespace mpisample::elf {

/// What tells one build of a file from another. Exactly one of the two is set, in lower-case hex.
struct Identity {
    std::string build_id;
    std::string content_id;  ///< A hash of the sections: symbol tables whole, and samples of the others.

    bool operator==(const Identity&) const = default;
};

/// Nothing if the bytes are not a 64-bit little-endian ELF file.
std::optional<Identity> identify(base::Bytes file);

/// The build id alone, or an empty string.
std::string build_id(const Image& image);

}  // namespace mpisample::elf
