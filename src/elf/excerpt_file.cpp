#include "elf/excerpt_file.hpp"

#include <fmt/format.h>
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <random>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "base/error.hpp"
#include "elf/keep.hpp"

namespace mpisample::elf {
namespace {

using base::Buffer;
using base::bytes_of;
using base::put_bytes;
using base::put_number;

/// The fastest level of zstd is enough: even that shrinks mangled names to a sixth.
Buffer pack_parts(base::Bytes binary, const std::vector<base::Bytes>& parts) {
    Buffer content;
    const std::uint8_t* last = binary.data();
    for (const base::Bytes part : parts) {
        put_number(content, static_cast<std::uint64_t>(part.data() - std::exchange(last, part.data())));
        put_bytes(content, part);
    }
    Buffer frame(ZSTD_compressBound(content.size()));
    const std::size_t size = ZSTD_compress(frame.data(), frame.size(), content.data(), content.size(), 1);
    if (ZSTD_isError(size) != 0) throw base::Error(ZSTD_getErrorName(size));
    frame.resize(size);
    return frame;
}

void unpack_parts(base::Bytes frame, std::span<std::uint8_t> binary, std::vector<base::Bytes>& parts) {
    const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (size > 2 * binary.size()) return;
    Buffer content(size);
    if (ZSTD_decompress(content.data(), size, frame.data(), frame.size()) != size) return;
    std::uint64_t offset = 0;
    for (base::ByteReader reader(content); reader.remaining() > 0;) {
        offset += reader.uleb128();
        const base::Bytes part = reader.take(reader.uleb128());
        if (part.empty() || offset > binary.size() || part.size() > binary.size() - offset) return;
        std::ranges::copy(part, binary.data() + offset);
        parts.emplace_back(binary.subspan(offset, part.size()));
    }
}

/// Copies this id's parts into `binary`, which is allocated at the first such record. A record that states another size
/// belongs to a different file, even if the id is the same.
void read_records(base::Bytes file, const std::string& id, base::Mapping& binary, std::vector<base::Bytes>& parts) {
    base::ByteReader records(file);
    if (!std::ranges::equal(records.take(excerpts_magic.size()), bytes_of(excerpts_magic))) return;
    for (;;) {
        const base::Bytes record = records.take(records.uleb128());
        if (record.empty() || records.uleb128() != libdeflate_crc32(0, record.data(), record.size())) return;
        base::ByteReader fields(record);
        if (!std::ranges::equal(fields.take(fields.uleb128()), bytes_of(id))) continue;
        const std::uint64_t size = fields.uleb128();
        if (!binary && size <= UINT32_MAX) binary = base::Mapping::zeros(size);
        if (size == binary.bytes().size()) unpack_parts(fields.take(fields.uleb128()), binary.bytes(), parts);
    }
}

std::vector<std::string> excerpt_files_in(const std::string& folder) {
    std::vector<std::string> paths;
    std::error_code error, ignored;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
        if (entry->path().extension() == excerpts_extension && entry->is_regular_file(ignored))
            paths.push_back(entry->path());
    std::ranges::sort(paths);
    return paths;
}

}  // namespace

ExcerptWriter::ExcerptWriter(const std::string& folder)
    : file_(fmt::format("{}/{:08x}{:08x}{}", folder, std::random_device()(), std::random_device()(),
                        excerpts_extension)) {}

bool ExcerptWriter::append(const std::string& id, base::Bytes binary, const std::vector<base::Bytes>& parts,
                           std::uint64_t limit) {
    Buffer record;
    put_bytes(record, bytes_of(id));
    put_number(record, binary.size());
    put_bytes(record, pack_parts(binary, parts));

    Buffer bytes;
    if (written_ == 0) bytes.assign(excerpts_magic.begin(), excerpts_magic.end());
    put_bytes(bytes, record);
    put_number(bytes, libdeflate_crc32(0, record.data(), record.size()));

    // Each reservation has to stat all files in the folder, so grow the file by doubling.
    constexpr std::uint64_t first_size = 16 << 10;
    const std::uint64_t end = written_ + bytes.size();
    if (written_ != 0) file_.reopen();
    if (end > file_.size() && !file_.reserve(std::max(first_size, std::bit_ceil(end)), limit)) return false;
    file_.write(written_, bytes);
    // On NFS this also sends the record to the server.
    file_.close();
    written_ = end;
    return true;
}

bool ExcerptedFile::is_part_of(const Image& whole) const {
    const base::Bytes own = file.image.file(), other = whole.file();
    return own.size() == other.size() && std::ranges::all_of(parts, [&](base::Bytes part) {
               return std::ranges::equal(part, other.subspan(part.data() - own.data(), part.size()));
           });
}

std::optional<ExcerptedFile> read_excerpts(const std::vector<std::string>& run_folders, const std::string& id) {
    base::Mapping binary;
    std::vector<base::Bytes> parts;
    std::string source;
    for (const std::string& run : run_folders) {
        for (const std::string& path : excerpt_files_in(kept_folder(run))) {
            read_records(bytes_of(base::read_file(path).value_or("")), id, binary, parts);
            if (binary && source.empty()) source = path;
        }
    }
    auto image = Image::parse(binary.bytes());
    if (!image) return std::nullopt;
    image->leave_out_sections([&](const Section& section) {
        const auto starts_in_it = [&](base::Bytes part) {
            return static_cast<std::uint64_t>(part.data() - image->file().data()) - section.header.sh_offset <
                   section.bytes.size();
        };
        return std::ranges::none_of(parts, starts_in_it);
    });
    return ExcerptedFile{{source, std::move(binary), std::move(*image)}, std::move(parts)};
}

}  // namespace mpisample::elf
