#include "format/kept_code.hpp"

#include <array>

#include "format/fields.hpp"
#include "format/reader.hpp"
#include "format/trace_layout.hpp"
#include "format/writer.hpp"

namespace mpisample::format {

void add_kept_code(Writer& writer, const KeptCode& code) {
    Buffer out;
    put_number(out, code.module);
    put_number(out, code.elf_machine);
    put_number(out, code.address);
    put_bytes(out, code.bytes);
    writer.add_extension(trace_record::code, out);
}

void read_kept_code(Reader& reader, const std::function<void(const KeptCode&)>& visit) {
    reader.read_extensions(std::array{trace_record::code}, [&](std::uint32_t, base::Bytes payload) {
        FieldReader in(payload);
        const KeptCode code{in.number32(), in.number32(), in.number(INT64_MAX), in.bytes()};
        if (in.ok() && code.module < reader.contents().modules.size()) visit(code);
    });
}

void add_call_target(Writer& writer, const CallTarget& call) {
    Buffer out;
    put_number(out, call.call.module);
    put_number(out, call.call.address);
    put_number(out, call.target);
    writer.add_extension(trace_record::call_target, out);
}

void read_call_targets(Reader& reader, const std::function<void(const CallTarget&)>& visit) {
    reader.read_extensions(std::array{trace_record::call_target}, [&](std::uint32_t, base::Bytes payload) {
        FieldReader in(payload);
        const CallTarget call{{in.number32(), in.uleb128()}, in.uleb128()};
        if (in.ok() && call.call.module < reader.contents().modules.size()) visit(call);
    });
}

}  // namespace mpisample::format
