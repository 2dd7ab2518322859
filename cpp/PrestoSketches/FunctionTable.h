#pragma once

/// The library's table of SQL functions, in ClickHouse's terms.

#include <Common/FunctionDocumentation.h>
#include <DataTypes/IDataType.h>
#include <PrestoSketches/Library.h>

#include <vector>

namespace DB::PrestoSketches
{

inline std::string_view textOf(psk_text text)
{
    return {text.data, text.size};
}

/// Where an aggregate that ends in `By` takes its key.
constexpr size_t KEY_POSITION = 1;

struct TableEntry
{
    size_t index;
    psk_function about;
    String name;
    String syntax;
    std::vector<psk_argument> arguments;
    std::vector<psk_argument> parameters;
    /// Whether `arguments` has a key of any type, which the library never sees.
    bool has_key = false;

    /// Makes the library allocate through ClickHouse first.
    static std::vector<TableEntry> all();

    /// The form that ends in `By`. Only an official server needs the key, and a query should run on both.
    TableEntry keyed() const;

    bool takesCount(size_t count) const { return count == arguments.size() || (count < arguments.size() && arguments[count].is_optional); }

    /// Parameters are numbered after the arguments.
    bool takes(size_t position, psk_type type, uint8_t scale = 0) const;
    bool takes(size_t position, const DataTypePtr & type) const;

    /// Throws unless it takes such arguments.
    void check(const DataTypes & types) const;

    /// Whether Presto's name would let an unchanged query run on this server, and count a sketch's bytes.
    bool refusesAlias() const;
    [[noreturn]] void throwForAlias() const;

    FunctionDocumentation document() const;
    static std::vector<FunctionDocumentation::Argument> document(const std::vector<psk_argument> & list);
};

}
