#pragma once

#include <otf2/otf2.h>

#include <string>

namespace mpisample::output::otf2 {

/// Throws base::Error unless libotf2 succeeded.
void check(OTF2_ErrorCode code);

template <typename Object>
Object* checked(Object* object) {
    if (object == nullptr) check(OTF2_ERROR_INVALID);
    return object;
}

/// An archive that is written in a temporary folder, and replaces FOLDER/traces.otf2 only at commit().
class Archive {
public:
    explicit Archive(std::string folder);
    Archive(const Archive&) = delete;
    Archive& operator=(const Archive&) = delete;
    ~Archive();

    OTF2_Archive* get() const { return archive_; }
    void commit();

private:
    void open();
    void discard();

    std::string folder_;
    std::string scratch_;
    OTF2_Archive* archive_ = nullptr;
};

}  // namespace mpisample::output::otf2
