#include "output/otf2/otf2_archive.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "output/otf2/otf2_folder.hpp"

namespace mpisample::output::otf2 {
namespace {

namespace fs = std::filesystem;

/// libotf2 reports some failures, such as those of its last writes, only to its error callback.
OTF2_ErrorCode first_failure = OTF2_SUCCESS;

OTF2_ErrorCode remember_failure(void* /*user*/, const char* /*file*/, std::uint64_t /*line*/, const char* /*function*/,
                                OTF2_ErrorCode code, const char* /*format*/, va_list /*arguments*/) {
    if (first_failure == OTF2_SUCCESS && code > OTF2_SUCCESS) first_failure = code;
    return code;
}

OTF2_FlushType always_flush(void* /*user*/, OTF2_FileType /*type*/, OTF2_LocationRef /*location*/, void* /*caller*/,
                            bool /*is_last*/) {
    return OTF2_FLUSH;
}

constexpr OTF2_FlushCallbacks flush_callbacks = {always_flush, nullptr};

}  // namespace

void check(OTF2_ErrorCode code) {
    if (first_failure != OTF2_SUCCESS) code = std::exchange(first_failure, OTF2_SUCCESS);
    if (code != OTF2_SUCCESS) {
        throw base::Error(fmt::format("cannot write the OTF2 archive: {}. Choose another folder with -o.",
                                      OTF2_Error_GetDescription(code)));
    }
}

Archive::Archive(std::string folder) : folder_(std::move(folder)), scratch_(folder_ + "/.traces-XXXXXX") {
    require_room_for_archive(folder_);
    std::signal(SIGXFSZ, SIG_IGN);  // As in OutputFile.
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error || mkdtemp(scratch_.data()) == nullptr) {
        throw base::Error(
            fmt::format("cannot write to the folder {}: {}", folder_, base::errno_text(error ? error.value() : errno)));
    }
    try {
        open();
    } catch (...) {
        discard();
        throw;
    }
}

Archive::~Archive() {
    discard();
}

void Archive::open() {
    OTF2_Error_RegisterCallback(remember_failure, nullptr);
    // A reader holds one chunk of events in memory for each thread, so use the smallest. The chunk size for definitions
    // is set once they are known.
    archive_ = checked(OTF2_Archive_Open(scratch_.c_str(), "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                         OTF2_UNDEFINED_UINT64, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE));
    check(OTF2_Archive_SetFlushCallbacks(archive_, &flush_callbacks, nullptr));
    check(OTF2_Archive_SetSerialCollectiveCallbacks(archive_));
    check(OTF2_Archive_SetCreator(archive_, "mpisample"));
}

void Archive::discard() {
    if (archive_ != nullptr) OTF2_Archive_Close(archive_);
    first_failure = OTF2_SUCCESS;
    std::error_code ignored;
    fs::remove_all(scratch_, ignored);
}

void Archive::commit() {
    check(OTF2_Archive_Close(std::exchange(archive_, nullptr)));
    swap_in_archive(scratch_, folder_);
}

}  // namespace mpisample::output::otf2
