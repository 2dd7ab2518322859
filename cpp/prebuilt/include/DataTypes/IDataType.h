#pragma once

#include <Columns/IColumn.h>
#include <Core/Field.h>

#include <memory>
#include <vector>

namespace DB
{

enum class TypeIndex : uint8_t
{
    Nothing = 0,
    UInt8 = 1,
    UInt16 = 2,
    UInt32 = 3,
    UInt64 = 4,
    Int8 = 7,
    Int16 = 8,
    Int32 = 9,
    Int64 = 10,
    BFloat16 = 13,
    Float32 = 14,
    Float64 = 15,
    Date = 16,
    Date32 = 17,
    DateTime = 18,
    DateTime64 = 19,
    String = 22,
    Decimal32 = 26,
    Decimal64 = 27,
    Decimal128 = 28,
    Decimal256 = 29,
    UUID = 30,
};

class IDataType
{
public:
    String getName() const;

    // clang-format off
    UNUSED_SLOT(0) UNUSED_SLOT(1) UNUSED_SLOT(2) UNUSED_SLOT(3)
    virtual TypeIndex getTypeId() const;
    UNUSED_SLOT(5) UNUSED_SLOT(6) UNUSED_SLOT(7) UNUSED_SLOT(8) UNUSED_SLOT(9) UNUSED_SLOT(10)
    UNUSED_SLOT(11) UNUSED_SLOT(12) UNUSED_SLOT(13) UNUSED_SLOT(14) UNUSED_SLOT(15)
    virtual MutableColumnPtr createColumn() const;
    UNUSED_SLOT(17)
    virtual ColumnPtr createColumnConst(size_t rows, const Field & value) const;
    UNUSED_SLOT(19) UNUSED_SLOTS_10(2) UNUSED_SLOTS_10(3)
    UNUSED_SLOT(40) UNUSED_SLOT(41) UNUSED_SLOT(42) UNUSED_SLOT(43) UNUSED_SLOT(44)
    virtual bool isNullable() const;
    // clang-format on

protected:
    ~IDataType() = default;

private:
    [[maybe_unused]] std::byte members[40];
};

using DataTypePtr = std::shared_ptr<const IDataType>;
using DataTypes = std::vector<DataTypePtr>;

bool isArray(const DataTypePtr & type);
bool isBool(const DataTypePtr & type);
bool isDecimal(const DataTypePtr & type);
bool isStringOrFixedString(const DataTypePtr & type);
bool isTuple(const DataTypePtr & type);

}
