#include "elf/identity.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/text.hpp"

namespace mpisample::elf {
namespace {

constexpr std::size_t longest_build_id = 64;

base::Bytes build_id_in_notes(base::Bytes notes, std::uint64_t declared_alignment) {
    const std::size_t alignment = declared_alignment == 8 ? 8 : 4;
    base::ByteReader reader(notes);
    const auto take_padded = [&](std::uint64_t size) {
        const base::Bytes bytes = reader.take(size);
        reader.take(-reader.position() % alignment);
        return bytes;
    };
    while (reader.remaining() >= sizeof(Elf64_Nhdr)) {
        const auto note = reader.read<Elf64_Nhdr>();
        const base::Bytes owner = take_padded(note.n_namesz);
        const base::Bytes value = take_padded(note.n_descsz);
        if (note.n_type == NT_GNU_BUILD_ID && string_at(owner, 0) == ELF_NOTE_GNU && value.size() <= longest_build_id)
            return value;
    }
    return {};
}

/// Every rank hashes every library that has no build id, so this is fast: it takes a word at a time, and only samples
/// of large sections. Sample files store the result, so the algorithm must never change.
class ContentHash {
public:
    void add(std::uint64_t word) {
        state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
        state_ ^= state_ >> 32;
    }

    void add_all(base::Bytes bytes) {
        base::ByteReader reader(bytes);
        add(bytes.size());
        while (reader.remaining() >= 8) add(reader.read<std::uint64_t>());
        while (reader.remaining() > 0) add(reader.read<std::uint8_t>());
    }

    void add_samples(base::Bytes bytes) {
        constexpr std::size_t samples = 8;
        constexpr std::size_t sample_size = 16384;
        if (bytes.size() <= samples * sample_size) return add_all(bytes);
        add(bytes.size());
        const std::size_t step = (bytes.size() - sample_size) / (samples - 1);
        for (std::size_t i = 0; i < samples; ++i) add_all(bytes.subspan(i * step, sample_size));
    }

    std::string hex() const { return base::to_hex({reinterpret_cast<const std::uint8_t*>(&state_), sizeof state_}); }

private:
    std::uint64_t state_ = 1;
};

/// Whether the section gives functions their names or bounds. Those are hashed whole.
bool decides_names(const Section& section) {
    const std::uint32_t type = section.header.sh_type;
    return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || section.name == ".eh_frame_hdr";
}

std::string content_id(const Image& image) {
    ContentHash hash;
    for (const Section& section : image.sections()) {
        hash.add(section.header.sh_addr);
        decides_names(section) ? hash.add_all(section.bytes) : hash.add_samples(section.bytes);
    }

    return hash.hex();
}

}  // namespace

std::string build_id(const Image& image) {
    for (const Section& section : image.sections())
        if (section.header.sh_type == SHT_NOTE)
            if (const auto id = build_id_in_notes(section.bytes, section.header.sh_addralign); !id.empty())
                return base::to_hex(id);

    return {};
}

std::optional<Identity> identify(base::Bytes file) {
    const auto image = Image::parse(file);
    if (!image) return std::nullopt;
    Identity identity{build_id(*image), {}};
    if (identity.build_id.empty()) identity.content_id = content_id(*image);
    return identity;
}

}  // namespace mpisample::elf
