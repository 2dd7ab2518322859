#include <PrestoSketches/FunctionTable.h>

#include <Common/Exception.h>
#include <Common/assert_cast.h>
#include <DataTypes/DataTypeArray.h>
#include <PrestoSketches/ColumnLayout.h>
#include <PrestoSketches/Compatibility.h>

namespace DB
{

namespace ErrorCodes
{
extern const int FUNCTION_NOT_ALLOWED;
extern const int ILLEGAL_TYPE_OF_ARGUMENT;
extern const int NUMBER_OF_ARGUMENTS_DOESNT_MATCH;
}

namespace PrestoSketches
{

std::vector<TableEntry> TableEntry::all()
{
    installAllocator();
    std::vector<TableEntry> entries(psk_function_count());
    for (size_t index = 0; index < entries.size(); ++index)
    {
        TableEntry & entry = entries[index];
        entry.index = index;
        call("psk_function_describe", psk_function_describe, index, &entry.about);
        entry.name = textOf(entry.about.name);

        Buffer text;
        call(entry.name, psk_function_syntax, index, text.out());
        entry.syntax.assign(text.data(), text.size());

        for (size_t position = 0; position < entry.about.arguments + entry.about.parameters; ++position)
        {
            auto & list = position < entry.about.arguments ? entry.arguments : entry.parameters;
            call(entry.name, psk_function_argument, index, position, &list.emplace_back());
        }
    }
    return entries;
}

TableEntry TableEntry::keyed() const
{
    auto text = [](std::string_view view) { return psk_text{view.data(), view.size()}; };
    TableEntry entry = *this;
    entry.has_key = true;
    entry.name += "By";
    entry.about.alias = {};
    entry.about.description = text("The same as without By. The key is that of GROUP BY, and only an official server needs it.");

    psk_argument key{};
    key.name = text("key");
    key.description = text("any value");
    entry.arguments.insert(entry.arguments.begin() + KEY_POSITION, key);
    entry.syntax.insert(syntax.rfind('(') + 1 + arguments[0].name.size, ", key").insert(name.size(), "By");
    return entry;
}

bool TableEntry::takes(size_t position, psk_type type, uint8_t scale) const
{
    return psk_function_takes(index, position - (has_key && position > KEY_POSITION), type, scale);
}

bool TableEntry::takes(size_t position, const DataTypePtr & type) const
{
    if (has_key && position == KEY_POSITION)
        return true;

    const bool is_array = isArray(type);
    const auto layout = ColumnLayout::of(is_array ? assert_cast<const DataTypeArray &>(*type).getNestedType() : type);
    if (!layout || (is_array && !arguments[position].is_array))
        return false;
    return layout->valueless || (is_array == arguments[position].is_array && takes(position, layout->value_type, layout->scale));
}

void TableEntry::check(const DataTypes & types) const
{
    const bool is_scalar = about.role == PSK_SCALAR;
    if (!takesCount(types.size()))
        throw Exception(
            ErrorCodes::NUMBER_OF_ARGUMENTS_DOESNT_MATCH,
            "{} {} got {} argument(s); its syntax is {}",
            is_scalar ? "Function" : "Aggregate function",
            name,
            types.size(),
            syntax);

    for (size_t i = 0; i < types.size(); ++i)
    {
        const psk_argument & argument = arguments[i];
        if (!takes(i, types[i]))
            throw Exception(
                ErrorCodes::ILLEGAL_TYPE_OF_ARGUMENT,
                "Illegal type {} of argument {} {}: {}",
                types[i]->getName(),
                is_scalar ? String(textOf(argument.name)) + " of function" : std::to_string(i + 1) + " of aggregate function",
                name,
                argument.objection.size ? String(textOf(argument.objection)) : "expected " + String(textOf(argument.description)));
    }
}

bool TableEntry::refusesAlias() const
{
    constexpr bool counts_bytes = PRESTO_SKETCHES_CARDINALITY_TAKES_STRING;
    return about.answer == PSK_ANSWER_SKETCH && counts_bytes;
}

void TableEntry::throwForAlias() const
{
    throw Exception(
        ErrorCodes::FUNCTION_NOT_ALLOWED,
        "On this server cardinality gives a sketch's length in bytes, so {} is refused. Write {}, and count with presto{}Cardinality",
        textOf(about.alias),
        name,
        textOf(about.kind));
}

FunctionDocumentation TableEntry::document() const
{
    FunctionDocumentation documentation{};
    documentation.description = textOf(about.description);
    documentation.syntax = syntax;
    documentation.arguments = document(arguments);
    Buffer type;
    call(name, psk_function_result_type, index, type.out());
    documentation.returned_value = {String(type.data(), type.size()), {}};
    if (!has_key)
        documentation.examples = {{"Usage", String(textOf(about.example)), String(textOf(about.example_result))}};
    documentation.category = FunctionDocumentation::Category::Other;
    return documentation;
}

std::vector<FunctionDocumentation::Argument> TableEntry::document(const std::vector<psk_argument> & list)
{
    std::vector<FunctionDocumentation::Argument> documented;
    documented.reserve(list.size());
    for (const auto & argument : list)
        documented.push_back({String(textOf(argument.name)), String(textOf(argument.description)), {}});
    return documented;
}

}

}
