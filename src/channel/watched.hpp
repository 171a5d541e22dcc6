#pragma once

namespace mpisample::channel::shared {

/// A value in shared memory with a single writer. Stores release and loads acquire, but add() needs no atomic
/// read-modify-write, so it costs about as much as a plain variable.
template <typename Value>
class Watched {
public:
    Value get() const {
        Value value;
        __atomic_load(&value_, &value, __ATOMIC_ACQUIRE);
        return value;
    }
    void set(Value value) { __atomic_store(&value_, &value, __ATOMIC_RELEASE); }
    void add(Value amount) { set(value_ + amount); }

private:
    Value value_;
};

}  // namespace mpisample::channel::shared
