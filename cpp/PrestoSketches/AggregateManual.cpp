#include <PrestoSketches/AggregateManual.h>

namespace DB::PrestoSketches
{

AggregateManual AggregateManual::ofHLL()
{
    return {
        .description = "Builds a Presto HyperLogLog of the values, with the bytes that Presto's approx_set gives.",
        .parameters = {{"max_standard_error", "Optional. From 0.0040625 to 0.26; the default is 0.01625.", {}}},
        .arguments = {{"x", "An integer, a float, a decimal or a String. NULL is skipped.", {}}},
        .count = "prestoHLLCardinality",
        .example_arguments = "number",
        .example_source = "numbers(100)"};
}

AggregateManual AggregateManual::ofHLLUnion()
{
    return {
        .description = "The union of Presto HyperLogLogs, as Presto's merge gives it.",
        .parameters = {{"max_standard_error", "Optional. Finer sketches are folded down to it, and coarser ones are refused.", {}}},
        .arguments = {{"sketch", "A String of Presto's bytes. NULL and the empty string are skipped.", {}}},
        .count = "prestoHLLCardinality",
        .example_arguments = "sketch",
        .example_source = "(SELECT prestoHLL(number) AS sketch FROM numbers(100) GROUP BY number % 2)"};
}

AggregateManual AggregateManual::ofKHLL()
{
    return {
        .description = "Builds a Presto KHyperLogLog of pairs of values, with the bytes that Presto's khyperloglog_agg gives.",
        .parameters
        = {{"k", "Optional, with buckets. How many hashes of x to keep; the default is 4096.", {}},
           {"buckets", "The buckets of each HyperLogLog of y; the default is 256.", {}}},
        .arguments = {{"x", "An integer, a float, a decimal or a String.", {}}, {"y", "An integer or a String.", {}}},
        .count = "prestoKHLLCardinality",
        .example_arguments = "number % 100, number",
        .example_source = "numbers(500)"};
}

AggregateManual AggregateManual::ofKHLLUnion()
{
    return {
        .description = "The union of Presto KHyperLogLogs, with the smallest K among them.",
        .parameters = {},
        .arguments = {{"sketch", "A String of Presto's bytes. NULL and the empty string are skipped.", {}}},
        .count = "prestoKHLLCardinality",
        .example_arguments = "sketch",
        .example_source = "(SELECT prestoKHLL(number, 1) AS sketch FROM numbers(100) GROUP BY number % 2)"};
}

AggregateManual AggregateManual::ofSetDigest()
{
    return {
        .description = "Builds a Presto SetDigest of the values, with the bytes that Presto's make_set_digest gives.",
        .parameters = {},
        .arguments = {{"x", "An integer, a Float32, a decimal, a String, a date, a time or a UUID. NULL is skipped.", {}}},
        .count = "prestoSetDigestCardinality",
        .example_arguments = "number % 100",
        .example_source = "numbers(500)"};
}

AggregateManual AggregateManual::ofSetDigestUnion()
{
    return {
        .description = "The union of Presto SetDigests, as Presto's merge_set_digest gives it. The counts of their hashes add up.",
        .parameters = {},
        .arguments = {{"sketch", "A String of Presto's bytes. NULL and the empty string are skipped.", {}}},
        .count = "prestoSetDigestCardinality",
        .example_arguments = "sketch",
        .example_source = "(SELECT prestoSetDigest(number) AS sketch FROM numbers(100) GROUP BY number % 2)"};
}

AggregateManual AggregateManual::ofApproxDistinct()
{
    return {
        .description = "The number of distinct values, as Presto's approx_distinct estimates it.",
        .parameters = {{"max_standard_error", "Optional. From 0.0040625 to 0.26; the default is 0.023.", {}}},
        .arguments = {{"x", "An integer, a float, a decimal, a String, a Bool, a date, a time or a UUID. NULL is skipped.", {}}},
        .count = "",
        .example_arguments = "number % 100",
        .example_source = "numbers(500)",
        .returned_value = "A UInt64."};
}

FunctionDocumentation AggregateManual::document(const String & name, const String & syntax) const
{
    FunctionDocumentation documentation{};
    documentation.description = description;
    documentation.syntax = syntax;
    documentation.arguments = arguments;
    documentation.returned_value = {returned_value, {}};
    const String query = "SELECT " + String(count) + "(" + name + "(" + example_arguments + ")) FROM " + example_source;
    documentation.examples = {{"Usage", query, "100"}};
    return documentation;
}

FunctionDocumentation AggregateManual::documentMerge(const String & name) const
{
    FunctionDocumentation documentation = document(name, name + "Merge(state)");
    documentation.description = "The -Merge form of " + name + ". It takes the states of both building and uniting.";
    documentation.arguments = {{"state", "A state of this kind of sketch, whatever its arguments were.", {}}};
    const String states = "SELECT " + name + "State(" + example_arguments + ") AS state FROM " + example_source;
    documentation.examples = {{"Usage", "SELECT " + String(count) + "(" + name + "Merge(state)) FROM (" + states + ")", "100"}};
    return documentation;
}

}
