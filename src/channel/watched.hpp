#pragma once

namespace mpisample::tracer::shared {

/// A value that one side writes and the other only looks at. It costs what a plain variable costs.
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

}  // namespace mpisample::tracer::shared
