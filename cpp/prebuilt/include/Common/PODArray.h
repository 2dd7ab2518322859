#pragma once

#include <base/types.h>

#include <cstring>

template <bool clear_memory, bool populate>
class Allocator;

namespace DB
{

template <size_t element_size, size_t initial_bytes, typename TAllocator, size_t pad_right, size_t pad_left>
class PODArrayBase
{
protected:
    char * start;
    char * finish;
    char * end_of_storage;

    template <typename... AllocatorParameters>
    void reserveForNextSize(AllocatorParameters &&...);
};

/// Only ever borrowed from the engine.
template <typename T, size_t initial_bytes, typename TAllocator, size_t pad_right, size_t pad_left>
class PODArray : PODArrayBase<sizeof(T), initial_bytes, TAllocator, pad_right, pad_left>
{
public:
    PODArray(const PODArray &) = delete;

    const T * data() const { return reinterpret_cast<const T *>(this->start); }
    size_t size() const { return static_cast<size_t>(this->finish - this->start) / sizeof(T); }
    const T & operator[](size_t index) const { return data()[index]; }

    void push_back(T value)
    {
        if (this->finish + sizeof(T) > this->end_of_storage)
            this->reserveForNextSize();
        std::memcpy(this->finish, &value, sizeof(T));
        this->finish += sizeof(T);
    }
};

template <typename T>
using PaddedPODArray = PODArray<T, 4096, Allocator<false, false>, 63, 64>;

}
