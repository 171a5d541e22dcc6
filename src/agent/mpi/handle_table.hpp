#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

namespace mpisample::agent::mpi {

/// The top bits of a multiplicative hash.
constexpr std::size_t hash_bits(std::uint64_t key, unsigned bits) {
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/// A chained hash table that allocates with malloc. It may hold a key several times, and finds the newest first. Values
/// never move. It has no destructor, because programs call MPI from their exit handlers.
template <typename Value>
class HandleTable {
public:
    std::size_t size() const { return size_; }

    /// Null if there is no memory.
    Value* add(std::uint64_t key, const Value& value) {
        if (size_ >= bucket_count()) grow();
        if (buckets_ == nullptr) return nullptr;
        void* memory = spare_;
        if (memory != nullptr) {
            spare_ = spare_->next;
        } else if ((memory = std::malloc(sizeof(Node))) == nullptr) {
            return nullptr;
        }
        Node*& head = buckets_[hash_bits(key, bits_)];
        head = new (memory) Node{head, key, value};
        ++size_;
        return &head->value;
    }

    template <typename Accept>
    Value* find(std::uint64_t key, Accept accept) {
        if (size_ == 0) return nullptr;
        for (Node* node = buckets_[hash_bits(key, bits_)]; node != nullptr; node = node->next) {
            if (node->key == key && accept(node->value)) return &node->value;
        }
        return nullptr;
    }

    Value* find(std::uint64_t key) {
        return find(key, [](const Value&) { return true; });
    }

    /// `value` must be a result of find() for this key.
    void erase(std::uint64_t key, const Value* value) {
        Node** link = &buckets_[hash_bits(key, bits_)];
        while (&(*link)->value != value) link = &(*link)->next;
        unlink(link);
    }

    /// Passes every value to `consume`, and empties the table.
    template <typename Consume>
    void drain(Consume consume) {
        for (std::size_t bucket = 0; size_ > 0; ++bucket) {
            for (; buckets_[bucket] != nullptr; unlink(&buckets_[bucket])) consume(buckets_[bucket]->value);
        }
    }

    /// For an empty table that will not be used again.
    void free_memory() {
        while (spare_ != nullptr) std::free(std::exchange(spare_, spare_->next));
        std::free(buckets_);
    }

private:
    struct Node {
        Node* next;
        std::uint64_t key;
        Value value;
    };

    std::size_t bucket_count() const { return buckets_ != nullptr ? std::size_t{1} << bits_ : 0; }

    void unlink(Node** link) {
        Node* const node = *link;
        *link = node->next;
        node->next = spare_;
        spare_ = node;
        --size_;
    }

    /// Doubles the buckets. Each old bucket splits into two, and appending to those keeps equal keys in their order.
    [[gnu::noinline]] void grow() {
        const unsigned bits = bits_ + 1;
        auto** const buckets = static_cast<Node**>(std::calloc(std::size_t{1} << bits, sizeof(void*)));
        if (buckets == nullptr) return;
        for (std::size_t old = 0; old < bucket_count(); ++old) {
            Node** tails[] = {&buckets[2 * old], &buckets[2 * old + 1]};
            for (Node* node = buckets_[old]; node != nullptr; node = node->next) {
                Node**& tail = tails[hash_bits(node->key, bits) & 1];
                *tail = node;
                tail = &node->next;
            }
            *tails[0] = *tails[1] = nullptr;
        }
        std::free(buckets_);
        buckets_ = buckets;
        bits_ = bits;
    }

    Node** buckets_ = nullptr;
    Node* spare_ = nullptr;
    std::size_t size_ = 0;
    unsigned bits_ = 5;
};

}  // namespace mpisample::agent::mpi
