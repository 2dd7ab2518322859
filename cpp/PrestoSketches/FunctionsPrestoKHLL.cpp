#include <Columns/ColumnMap.h>
#include <Columns/ColumnTuple.h>
#include <Common/assert_cast.h>
#include <Functions/FunctionFactory.h>
#include <PrestoSketches/ScalarFunction.h>

namespace DB
{

namespace PrestoSketches
{

namespace
{

/// A sketch argument. A constant one is parsed once per block.
class ParsedArgument
{
public:
    ParsedArgument(const ScalarCall & block_, size_t position_)
        : block(block_)
        , position(position_)
        , constant(isColumnConst(*block.arguments[position].column))
    {
    }

    const psk_khll_view * at(size_t row)
    {
        if (!parsed || !constant)
        {
            const auto sketch = block.string(position, row);
            call(block.name, psk_khll_parse, bytesOf(sketch), sketch.size(), &view);
            parsed = true;
        }
        return &view;
    }

private:
    const ScalarCall & block;
    const size_t position;
    const bool constant;
    bool parsed = false;
    psk_khll_view view{};
};

void cardinality(const ScalarCall & block)
{
    ParsedArgument sketch(block, 0);
    block.forEachRow(
        [&](size_t row)
        {
            int64_t count = 0;
            call(block.name, psk_khll_cardinality, sketch.at(row), &count);
            ScalarCall::append(block.result, count);
        });
}

template <typename Result, auto compare>
void ofPair(const ScalarCall & block)
{
    ParsedArgument a(block, 0);
    ParsedArgument b(block, 1);
    block.forEachRow(
        [&](size_t row)
        {
            Result result{};
            call(block.name, compare, a.at(row), b.at(row), &result);
            ScalarCall::append(block.result, result);
        });
}

void reidentificationPotential(const ScalarCall & block)
{
    ParsedArgument sketch(block, 0);
    block.forEachRow(
        [&](size_t row)
        {
            double share = 0;
            call(block.name, psk_khll_reidentification_potential, sketch.at(row), block.integer(1, row), &share);
            ScalarCall::append(block.result, share);
        });
}

void uniquenessDistribution(const ScalarCall & block)
{
    auto & map = assert_cast<ColumnMap &>(block.result);
    IColumn & keys = map.getNestedData().getColumn(0);
    IColumn & shares = map.getNestedData().getColumn(1);
    const bool has_size = block.arguments.size() == 2;
    ParsedArgument sketch(block, 0);
    Buffer bins;
    block.forEachRow(
        [&](size_t row)
        {
            const int64_t size = has_size ? block.integer(1, row) : 0;
            call(block.name, psk_khll_uniqueness_distribution, sketch.at(row), has_size ? &size : nullptr, bins.out());
            for (size_t offset = 0; offset < bins.size(); offset += sizeof(int64_t) + sizeof(double))
            {
                keys.insertData(bins.data() + offset, sizeof(int64_t));
                shares.insertData(bins.data() + offset + sizeof(int64_t), sizeof(double));
            }
            map.getNestedColumn().getOffsets().push_back(keys.size());
        });
}

void check(const ScalarCall & block)
{
    block.forEachRow(
        [&](size_t row)
        {
            const auto sketch = block.string(0, row);
            psk_khll_view view;
            psk_error error;
            block.appendVerdict(psk_khll_parse(bytesOf(sketch), sketch.size(), &view, &error), error);
        });
}

std::vector<ScalarDefinition> definitions()
{
    using enum ArgumentKind;
    return {
        {.name = "prestoKHLLCardinality",
         .arguments = {{"sketch", Sketch}},
         .result_type = "Int64",
         .description = "Presto's estimate of the number of distinct x in a KHyperLogLog.",
         .example = "SELECT prestoKHLLCardinality(prestoKHLL(number % 10, number)) FROM numbers(100)",
         .example_result = "10",
         .execute = cardinality},
        {.name = "prestoKHLLUnionOf",
         .alias = "merge_khll",
         .arguments = {{"sketches", Sketches}},
         .result_type = "String",
         .description = "The union of an array of Presto KHyperLogLogs. NULL and empty elements are skipped.",
         .example = "SELECT prestoKHLLCardinality(prestoKHLLUnionOf([prestoKHLL(number, 1), prestoKHLL(number + 5, 1)])) FROM numbers(10)",
         .example_result = "15",
         .execute = [](const ScalarCall & block) { block.uniteArrays(psk_khll_union_of); }},
        {.name = "prestoKHLLIntersectionCardinality",
         .alias = "intersection_cardinality",
         .arguments = {{"a", Sketch}, {"b", Sketch}},
         .result_type = "Int64",
         .description = "Presto's estimate of the number of distinct x in both of two KHyperLogLogs.",
         .example = "SELECT prestoKHLLIntersectionCardinality(prestoKHLL(number, 1), prestoKHLL(number + 6, 1)) FROM numbers(10)",
         .example_result = "4",
         .execute = ofPair<int64_t, psk_khll_intersection_cardinality>},
        {.name = "prestoKHLLJaccardIndex",
         .alias = "jaccard_index",
         .arguments = {{"a", Sketch}, {"b", Sketch}},
         .result_type = "Float64",
         .description = "Presto's estimate of the Jaccard index of the x values of two KHyperLogLogs.",
         .example = "SELECT prestoKHLLJaccardIndex(prestoKHLL(number, 1), prestoKHLL(number, 2)) FROM numbers(10)",
         .example_result = "1",
         .execute = ofPair<double, psk_khll_jaccard_index>},
        {.name = "prestoKHLLContainment",
         .arguments = {{"a", Sketch}, {"b", Sketch}},
         .result_type = "Float64",
         .description = "The share of the x values of one Presto KHyperLogLog that are also in another.",
         .example = "SELECT prestoKHLLContainment(prestoKHLL(number, 1), prestoKHLL(number + 6, 1)) FROM numbers(10)",
         .example_result = "0.4",
         .execute = ofPair<double, psk_khll_containment>},
        {.name = "prestoKHLLUniquenessDistribution",
         .alias = "uniqueness_distribution",
         .arguments = {{"sketch", Sketch}, {"size", Integer, true}},
         .result_type = "Map(Int64, Float64)",
         .description = "For each number of distinct y up to size, the share of a Presto KHyperLogLog's x values that have it.",
         .example = "SELECT prestoKHLLUniquenessDistribution(prestoKHLL(number % 4, number), 3) FROM numbers(5)",
         .example_result = "{1:0.75,2:0.25,3:0}",
         .execute = uniquenessDistribution},
        {.name = "prestoKHLLReidentificationPotential",
         .alias = "reidentification_potential",
         .arguments = {{"sketch", Sketch}, {"threshold", Integer}},
         .result_type = "Float64",
         .description = "The share of a Presto KHyperLogLog's x values that have at most threshold distinct y.",
         .example = "SELECT prestoKHLLReidentificationPotential(prestoKHLL(number % 4, number), 1) FROM numbers(5)",
         .example_result = "0.75",
         .execute = reidentificationPotential},
        {.name = "prestoKHLLCheck",
         .arguments = {{"bytes", Sketch}},
         .result_type = "String",
         .description = "What is wrong with bytes that should be a Presto KHyperLogLog, or an empty string.",
         .example = "SELECT prestoKHLLCheck(unhex('09'))",
         .example_result = "malformed KHyperLogLog: unknown version 9 at offset 0",
         .execute = check},
    };
}

}

}

REGISTER_FUNCTION(PrestoKHLL)
{
    PrestoSketches::registerScalars(factory, PrestoSketches::definitions());
}

}
