#pragma once

#include <Common/FunctionDocumentation.h>

#include <vector>

namespace DB::PrestoSketches
{

/// What `system.functions` says of an aggregate function and of its -Merge form.
struct AggregateManual
{
    const char * description;
    std::vector<FunctionDocumentation::Argument> parameters;
    std::vector<FunctionDocumentation::Argument> arguments;
    /// The example is `SELECT count(name(example_arguments)) FROM example_source`, and gives 100.
    const char * count;
    const char * example_arguments;
    const char * example_source;
    const char * returned_value = "A String of Presto's bytes, or the empty string if there were no rows.";

    static AggregateManual ofHLL();
    static AggregateManual ofHLLUnion();
    static AggregateManual ofKHLL();
    static AggregateManual ofKHLLUnion();
    static AggregateManual ofSetDigest();
    static AggregateManual ofSetDigestUnion();
    static AggregateManual ofApproxDistinct();

    FunctionDocumentation document(const String & name, const String & syntax) const;
    FunctionDocumentation documentMerge(const String & name) const;
};

}
