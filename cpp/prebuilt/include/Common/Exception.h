#pragma once

#include <base/types.h>

#include <concepts>
#include <string_view>

namespace DB
{

class Exception
{
public:
    /// The real one uses fmt. This knows only `{}`, for strings and integers.
    template <typename... Arguments>
    Exception(int code, std::string_view format, const Arguments &... arguments)
        : Exception(substitute(format, {toText(arguments)...}), code, String(), false)
    {
    }

    virtual ~Exception();

private:
    [[maybe_unused]] std::byte members[392];

    /// The engine exports only the base-object form, which is the same for a class without virtual bases.
    Exception(const String & message, int code, String name, bool remote) asm(
        "_ZN2DB9ExceptionC2ERKNSt3__112basic_stringIcNS1_11char_traitsIcEENS1_9allocatorIcEEEEiS7_b");

    static String toText(std::string_view text) { return String(text); }
    static String toText(std::integral auto number) { return std::to_string(number); }

    static String substitute(std::string_view format, std::initializer_list<String> values)
    {
        String text;
        for (const String & value : values)
        {
            const size_t hole = format.find("{}");
            text.append(format.substr(0, hole)).append(value);
            format.remove_prefix(hole + 2);
        }
        return text.append(format);
    }
};

}
