#include "format/reader.hpp"

#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "format/definitions.hpp"
#include "format/samples.hpp"
#include "format/source.hpp"

namespace mpisample::format {
namespace {

constexpr std::size_t preview_window = 4 << 10;
constexpr std::size_t reading_window = 1 << 20;

struct Chunk : ChunkHeader {
    std::uint64_t offset = 0;  ///< Of the frame.
    bool damaged = false;

    std::uint64_t end() const { return offset + size; }
};

std::optional<Chunk> chunk_at(Source& source, std::uint64_t offset) {
    const auto header = parse_chunk_header(source.view(offset, chunk_header_size));
    if (!header) return std::nullopt;
    return Chunk{*header, offset + chunk_header_size};
}

std::optional<base::Bytes> sound_frame(Source& source, const Chunk& chunk) {
    const base::Bytes frame = source.view(chunk.offset, chunk.size);
    if (frame.size() != chunk.size || checksum_of(frame) != chunk.checksum) return std::nullopt;
    return frame;
}

/// Resynchronises after damage: gives the offset of the next valid chunk header, or the end of the file.
std::uint64_t next_chunk(Source& source, std::uint64_t offset) {
    for (;;) {
        const base::Bytes bytes = source.view(offset, preview_window);
        if (bytes.size() < chunk_header_size) return source.size();
        for (base::Bytes rest = bytes; rest.size() >= chunk_header_size; rest = rest.subspan(1), ++offset) {
            if (rest.front() == chunk_marker.front() && parse_chunk_header(rest)) return offset;
        }
    }
}

struct FileStart {
    Header header;
    std::uint64_t end = 0;
    bool preamble_damaged = false;
};

FileStart read_start(Source& source) {
    const auto refusal = [&](std::string_view cause) {
        return base::Error(fmt::format("{} {}", source.name(), cause));
    };
    const auto chunk = chunk_at(source, preamble_size);
    const base::Bytes preamble = source.view(0, preamble_size);
    const std::size_t compared = std::min(preamble.size(), file_magic.size());
    const bool magic_matches = std::equal(preamble.begin(), preamble.begin() + compared, file_magic.begin());
    if (!magic_matches && !chunk) throw refusal("is not a sample file of mpisample");

    base::ByteReader fields(preamble);
    fields.take(file_magic.size());
    const auto version = fields.read<std::uint32_t>();
    if (version > file_version) {
        throw refusal(
            fmt::format("has format version {}, which is newer than this mpisample's version {}. Use a "
                        "newer mpisample; if there is none, the file is damaged",
                        version, file_version));
    }
    if (source.size() < (chunk ? chunk->end() : preamble_size + chunk_header_size)) {
        throw refusal("is incomplete: it ends within its header");
    }

    const auto frame = chunk && chunk->kind == ChunkKind::header ? sound_frame(source, *chunk) : std::nullopt;
    Buffer content;
    auto header = frame && decompress(*frame, limit::header_content, content) ? decode_header(content) : std::nullopt;
    if (!chunk || !header) throw refusal("is damaged: its header cannot be read");
    // From version 3 on, the header's tag repeats the version under a checksum.
    header->format_version = chunk->tag != 0 ? chunk->tag : version;
    const bool is_version_sound = version != 0 && version == header->format_version && (version < 3 || chunk->tag != 0);
    return {std::move(*header), chunk->end(), !magic_matches || !is_version_sound};
}

}  // namespace

struct Reader::State {
    explicit State(Source from) : source(std::move(from)) {
        FileStart start = read_start(source);
        definitions.contents.header = std::move(start.header);
        if (start.preamble_damaged) damage.bytes += preamble_size;
        scan(start.end);
    }

    /// Decodes the definitions, and notes where everything else is.
    void scan(std::uint64_t offset) {
        while (offset + chunk_header_size <= source.size() && !definitions.contents.ending) {
            auto chunk = chunk_at(source, offset);
            if (!chunk) {
                const std::uint64_t next = next_chunk(source, offset + 1);
                damage.bytes += next - offset;
                offset = next;
                continue;
            }
            if (chunk->end() > source.size()) return;     // Cut short, or still being written.
            if (chunk->kind == ChunkKind::header) break;  // What follows belongs to another file.
            take_in(*chunk);
            offset = chunk->end();
        }
        if (definitions.contents.ending || offset + chunk_header_size <= source.size()) {
            damage.bytes += source.size() - offset;
        }
    }

    void take_in(Chunk& chunk) {
        Contents& contents = definitions.contents;
        switch (chunk.kind) {
            case ChunkKind::definitions:
                decode(chunk, [&](base::Bytes bytes) { return definitions.decode(bytes, damage.bytes); });
                break;
            case ChunkKind::ending:
                decode(chunk, [&](base::Bytes bytes) { return (contents.ending = decode_ending(bytes)).has_value(); });
                if (contents.ending) contents.last_time_ns = std::max(contents.last_time_ns, contents.ending->time_ns);
                break;
            case ChunkKind::timeline:
            case ChunkKind::extension:
                // Many reports need neither, but the user should still learn that the file is damaged.
                if (!sound_frame(source, chunk)) reject(chunk);
                (chunk.kind == ChunkKind::timeline ? timelines : extensions).push_back(chunk);
                break;
            case ChunkKind::counts: counts.push_back(chunk); break;
            case ChunkKind::header: break;
        }
    }

    void reject(Chunk& chunk) {
        chunk.damaged = true;
        damage.bytes += chunk_header_size + chunk.size;
    }

    template <typename Decoder>
    bool decode(Chunk& chunk, Decoder decoder) {
        if (chunk.damaged) return false;
        const auto frame = sound_frame(source, chunk);
        if (!frame || !decompress(*frame, limit::chunk_content, content) || !decoder(content)) reject(chunk);
        return !chunk.damaged;
    }

    template <typename Entry>
    void drop_unsound(std::vector<Entry>& entries) {
        std::erase_if(entries, [&](const Entry& entry) {
            if (definitions.are_sound(entry.thread, entry.stack, entry.region, entry.metric)) return false;
            if (entry.metric != sampled_event) return true;
            damage.weight += entry.weight;
            if (is_off_cpu(entry.kind)) damage.off_cpu += entry.weight;
            return true;
        });
    }

    bool read_timeline(Chunk& chunk, std::vector<Sample>& samples) {
        if (!decode(chunk, [&](base::Bytes bytes) { return decode_timeline(bytes, samples, contexts); })) return false;
        drop_unsound(samples);
        return true;
    }

    Source source;
    Definitions definitions;
    std::vector<Chunk> timelines, counts, extensions;
    Contexts contexts;
    Damage damage;
    Buffer content;
};

Reader::Reader(const std::string& path, std::uint64_t size)
    : state_(std::make_unique<State>(Source(path, size, reading_window))) {}

Reader::Reader(base::Bytes bytes) : state_(std::make_unique<State>(Source(bytes))) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

const Contents& Reader::contents() const {
    return state_->definitions.contents;
}

Damage Reader::damage() const {
    return state_->damage;
}

void Reader::read_counts(const std::function<void(std::span<const Count>)>& visit) {
    state_->damage.weight = state_->damage.off_cpu = 0;
    std::vector<Count> counts;
    std::set<std::uint32_t> counted_epochs;
    for (Chunk& chunk : state_->counts) {
        if (!state_->decode(chunk, [&](base::Bytes bytes) { return decode_counts(bytes, counts); })) continue;
        if (!counted_epochs.insert(chunk.tag).second) {
            state_->reject(chunk);
            continue;
        }
        state_->drop_unsound(counts);
        visit(counts);
    }

    std::vector<Sample> samples;
    for (Chunk& chunk : state_->timelines) {
        if (counted_epochs.contains(chunk.tag) || !state_->read_timeline(chunk, samples)) continue;
        counts.clear();
        for (const Sample& sample : samples) {
            counts.push_back({sample.thread, sample.stack, sample.region, sample.kind, sample.weight, sample.metric});
        }
        visit(counts);
    }
}

void Reader::read_timeline(const std::function<void(std::span<const Sample>)>& visit) {
    state_->damage.weight = state_->damage.off_cpu = 0;
    std::vector<Sample> samples;
    for (Chunk& chunk : state_->timelines) {
        if (state_->read_timeline(chunk, samples)) visit(samples);
    }
}

Context Reader::context(std::uint32_t number) const {
    return state_->contexts[number];
}

void Reader::read_extensions(std::span<const std::uint32_t> kinds,
                             const std::function<void(std::uint32_t, base::Bytes)>& visit) {
    for (Chunk& chunk : state_->extensions) {
        if (std::find(kinds.begin(), kinds.end(), chunk.tag) == kinds.end()) continue;
        state_->decode(chunk, [&](base::Bytes bytes) {
            FieldReader records(bytes);
            while (records.remaining() != 0) {
                const base::Bytes payload = records.bytes();
                if (records.ok()) visit(chunk.tag, payload);
            }
            return records.ok();
        });
    }
}

bool Reader::has_extension(std::uint32_t kind) const {
    const auto& chunks = state_->extensions;
    return std::any_of(chunks.begin(), chunks.end(), [kind](const Chunk& chunk) { return chunk.tag == kind; });
}

Preview preview(const std::string& path) {
    Source source(path, std::numeric_limits<std::uint64_t>::max(), preview_window);
    return {read_start(source).header, source.size()};
}

bool has_magic(base::Bytes start) {
    return start.size() >= file_magic.size() && std::equal(file_magic.begin(), file_magic.end(), start.begin());
}

}  // namespace mpisample::format
