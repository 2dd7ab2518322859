#pragma once

/// The kinds of sketch, as far as the aggregate function must tell them apart.

#include <PrestoSketches/Library.h>

#include <string>

namespace DB::PrestoSketches
{

/// What holds unless a kind says otherwise.
struct SketchKind
{
    static constexpr size_t build_arity = 1;
    static constexpr psk_hashing hashing = PSK_APPROX_SET;
    static constexpr auto hashable_types
        = "Presto hashes only bigint, double and varchar. Cast it with toInt64, toFloat64 or toString, as the Presto query did";
    /// Whether the parameters apply to merging too.
    static constexpr bool folds = false;
    static constexpr bool can_borrow = false;
    /// Whether the result is a count, and not Presto's bytes.
    static constexpr bool gives_count = false;
    /// Adding one value more often than this changes nothing.
    static constexpr size_t max_repeats = 1;

    static void prefetch(const void *) { }
};

struct HLL : SketchKind
{
    using State = psk_hll;
    using Options = psk_hll_options;

    static constexpr auto build_name = "prestoHLL";
    static constexpr auto union_name = "prestoHLLUnion";
    static constexpr auto build_syntax = "prestoHLL([max_standard_error])(x)";
    static constexpr auto union_syntax = "prestoHLLUnion([max_standard_error])(sketch)";
    static constexpr bool folds = true;
    static constexpr size_t max_bytes = PSK_HLL_MAX_BYTES;

    static constexpr auto size = psk_hll_size;
    static constexpr auto alignment = psk_hll_alignment;
    static constexpr auto create = psk_hll_create;
    static constexpr auto destroy = psk_hll_destroy;
    static constexpr auto add = psk_hll_add_batch;
    static constexpr auto insert = psk_hll_insert_batch;
    static constexpr auto merge = psk_hll_merge;
    static constexpr auto prefetch = psk_hll_prefetch;
    static constexpr auto serialize = psk_hll_serialize;
    static constexpr auto serialize_as = psk_hll_serialize_as;
    static constexpr auto deserialize = psk_hll_deserialize;
    static constexpr bool can_borrow = true;
    static constexpr auto borrow = psk_hll_deserialize_borrowed;

    static String stateType(Options options)
    {
        if (!options.precision)
            return "AggregateFunction(prestoHLLUnion, String)";
        return "AggregateFunction(prestoHLLUnion(" + maxStandardError(options.precision) + "), String)";
    }
};

/// A HyperLogLog with another hash. As a kind of its own, its states cannot be mixed with the others.
struct ApproxDistinct : HLL
{
    static constexpr auto build_name = "prestoApproxDistinct";
    static constexpr auto build_syntax = "prestoApproxDistinct([max_standard_error])(x)";
    static constexpr psk_hashing hashing = PSK_APPROX_DISTINCT;
    static constexpr auto hashable_types = "it has no equal in Presto. Cast it to the type that it had there: an integer, Float32, "
                                           "Float64, a Decimal of up to 38 digits, String, Bool, a date, a time of up to 6 digits or UUID";
    static constexpr bool gives_count = true;

    static constexpr auto insert = psk_approx_distinct_insert_batch;
    static constexpr auto count = psk_hll_state_cardinality;

    static String stateType(Options options)
    {
        if (!options.precision)
            return "AggregateFunction(prestoApproxDistinct, String)";
        return "AggregateFunction(prestoApproxDistinct(" + maxStandardError(options.precision) + "), String)";
    }
};

struct KHLL : SketchKind
{
    using State = psk_khll;
    using Options = psk_khll_options;

    static constexpr auto build_name = "prestoKHLL";
    static constexpr auto union_name = "prestoKHLLUnion";
    static constexpr auto build_syntax = "prestoKHLL([k, buckets])(x, y)";
    static constexpr auto union_syntax = "prestoKHLLUnion(sketch)";
    static constexpr size_t build_arity = 2;
    static constexpr size_t max_bytes = PSK_KHLL_MAX_BYTES;

    static constexpr auto size = psk_khll_size;
    static constexpr auto alignment = psk_khll_alignment;
    static constexpr auto create = psk_khll_create;
    static constexpr auto destroy = psk_khll_destroy;
    static constexpr auto add = psk_khll_add_batch;
    static constexpr auto merge = psk_khll_merge;
    static constexpr auto serialize = psk_khll_serialize;
    static constexpr auto serialize_as = psk_khll_serialize_as;
    static constexpr auto deserialize = psk_khll_deserialize;

    static psk_status insert(const psk_batch * batch, Options options, const psk_column * columns, psk_error * error)
    {
        return psk_khll_insert_batch(batch, options, &columns[0], &columns[1], error);
    }

    static String stateType(Options options)
    {
        if (!options.k)
            return "AggregateFunction(prestoKHLLUnion, String)";
        return "AggregateFunction(prestoKHLL(" + std::to_string(options.k) + ", " + std::to_string(options.buckets) + "), String, String)";
    }
};

struct SetDigest : SketchKind
{
    using State = psk_set_digest;
    using Options = psk_set_digest_options;

    static constexpr auto build_name = "prestoSetDigest";
    static constexpr auto union_name = "prestoSetDigestUnion";
    static constexpr auto build_syntax = "prestoSetDigest(x)";
    static constexpr auto union_syntax = "prestoSetDigestUnion(sketch)";
    static constexpr psk_hashing hashing = PSK_MAKE_SET_DIGEST;
    static constexpr auto hashable_types = "Presto makes no SetDigest of it. Cast it as the Presto query did, to an integer, Float32, a "
                                           "Decimal of up to 38 digits, String, a date, a time of up to 6 digits or UUID";
    static constexpr size_t max_repeats = INT16_MAX;
    static constexpr size_t max_bytes = PSK_SET_DIGEST_MAX_BYTES;

    static constexpr auto size = psk_set_digest_size;
    static constexpr auto alignment = psk_set_digest_alignment;
    static constexpr auto create = psk_set_digest_create;
    static constexpr auto destroy = psk_set_digest_destroy;
    static constexpr auto add = psk_set_digest_add_batch;
    static constexpr auto merge = psk_set_digest_merge;
    static constexpr auto serialize = psk_set_digest_serialize;
    static constexpr auto deserialize = psk_set_digest_deserialize;

    static psk_status insert(const psk_batch * batch, Options, const psk_column * values, psk_error * error)
    {
        return psk_set_digest_insert_batch(batch, values, error);
    }

    static psk_status serialize_as(const State * state, Options, psk_buffer * out, psk_error * error)
    {
        return serialize(state, out, error);
    }

    static String stateType(Options) { return "AggregateFunction(prestoSetDigestUnion, String)"; }
};

}
