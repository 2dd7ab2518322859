#pragma once

#include <Common/PODArray.h>
#include <base/types.h>

#include <string_view>
#include <utility>

struct StringRef
{
    const char * data;
    size_t size;

    std::string_view toView() const { return {data, size}; }
};

namespace DB
{

class IColumn
{
public:
    using Offsets = PaddedPODArray<UInt64>;

    // clang-format off
    UNUSED_SLOT(0) UNUSED_SLOT(1) UNUSED_SLOT(2) UNUSED_SLOT(3) UNUSED_SLOT(4)
    UNUSED_SLOT(5) UNUSED_SLOT(6) UNUSED_SLOT(7) UNUSED_SLOT(8)
    virtual size_t size() const;
    UNUSED_SLOT(10) UNUSED_SLOT(11) UNUSED_SLOT(12)
    virtual StringRef getDataAt(size_t row) const;
    UNUSED_SLOT(14)
    virtual Float64 getFloat64(size_t row) const;
    UNUSED_SLOT(16) UNUSED_SLOT(17)
    virtual Int64 getInt(size_t row) const;
    UNUSED_SLOT(19)
    virtual bool isNullAt(size_t row) const;
    UNUSED_SLOT(21) UNUSED_SLOT(22) UNUSED_SLOT(23) UNUSED_SLOT(24)
    UNUSED_SLOT(25) UNUSED_SLOT(26) UNUSED_SLOT(27) UNUSED_SLOT(28)
    virtual void insertData(const char * data, size_t length);
    virtual void insertDefault();
    UNUSED_SLOT(31) UNUSED_SLOT(32) UNUSED_SLOT(33) UNUSED_SLOT(34) UNUSED_SLOT(35)
    UNUSED_SLOT(36) UNUSED_SLOT(37) UNUSED_SLOT(38) UNUSED_SLOT(39)
    UNUSED_SLOTS_10(4) UNUSED_SLOTS_10(5) UNUSED_SLOTS_10(6) UNUSED_SLOTS_10(7) UNUSED_SLOTS_10(8) UNUSED_SLOTS_10(9)
    UNUSED_SLOT(100)
    virtual std::string_view getRawData() const;
    // clang-format on

protected:
    ~IColumn() = default;

private:
    [[maybe_unused]] unsigned reference_count;
};

void intrusive_ptr_add_ref(const IColumn * column);
void intrusive_ptr_release(const IColumn * column);
bool isColumnConst(const IColumn & column);

/// Stands for both of ClickHouse's counted column pointers, the mutable and the immutable.
class ColumnPtr
{
public:
    ColumnPtr(const ColumnPtr & other)
        : column(other.column)
    {
        if (column)
            intrusive_ptr_add_ref(column);
    }

    ColumnPtr & operator=(ColumnPtr other) noexcept
    {
        std::swap(column, other.column);
        return *this;
    }

    ~ColumnPtr()
    {
        if (column)
            intrusive_ptr_release(column);
    }

    explicit operator bool() const { return column != nullptr; }
    IColumn & operator*() const { return *column; }
    IColumn * operator->() const { return column; }

private:
    IColumn * column;
};

using MutableColumnPtr = ColumnPtr;

}
