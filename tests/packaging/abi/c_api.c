/* The C ABI from plain C. It runs under valgrind, which turns a leak or a bad access into a failure. */

#include <presto_sketches.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == PSK_OK)
#define ROWS 10000

static int failures;
static psk_error error;
static size_t allocations, live_bytes;
static int64_t numbers[ROWS];
static const psk_column number_column = {.value_type = PSK_INT64, .data = numbers};

static void check(bool holds, const char * text, int line)
{
    if (!holds)
    {
        printf("line %d: %s (last error: %s)\n", line, text, error.message);
        ++failures;
    }
}

static void * counting_allocate(size_t size, size_t alignment)
{
    ++allocations;
    live_bytes += size;
    return aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

static void counting_free(void * pointer, size_t size, size_t alignment)
{
    (void)alignment;
    live_bytes -= size;
    free(pointer);
}

static size_t function_named(const char * name)
{
    for (size_t index = 0; index < psk_function_count(); ++index)
    {
        psk_function function;
        OK(psk_function_describe(index, &function, &error));
        if (function.name.size == strlen(name) && memcmp(function.name.data, name, function.name.size) == 0)
            return index;
    }
    return SIZE_MAX;
}

/* The answers of the last call, back to back. No bytes are NULL. */
static struct
{
    uint8_t bytes[8192];
    size_t size, rows;
} answer;

static bool keep_answers(void * context, const uint8_t * bytes, const uint64_t * ends, size_t rows)
{
    (void)context;
    const size_t size = rows ? ends[rows - 1] : 0;
    if (answer.size + size > sizeof(answer.bytes))
        return false;
    if (size)
        memcpy(answer.bytes + answer.size, bytes, size);
    answer.size += size;
    answer.rows += rows;
    return true;
}

static psk_status call(const char * name, const psk_input * inputs, size_t count, size_t rows)
{
    answer.size = answer.rows = 0;
    return psk_function_call(function_named(name), inputs, count, rows, false, keep_answers, NULL, &error);
}

/* One row's arguments. */
#define SKETCH(bytes, size)                                                                                                                \
    {                                                                                                                                      \
        .values = {.value_type = PSK_STRING, .data = (bytes), .offsets = (const uint64_t[]){0, (size)}}                                    \
    }
#define OF(buffer) SKETCH((buffer).data, (buffer).size)
#define INTEGER(number)                                                                                                                    \
    {                                                                                                                                      \
        .values = {.value_type = PSK_INT64, .data = &(const int64_t){number}}                                                              \
    }
#define ASK(name, ...) call(name, (const psk_input[]){__VA_ARGS__}, sizeof((const psk_input[]){__VA_ARGS__}) / sizeof(psk_input), 1)

/* The eight bytes at this place in the answer. -1 if it is too short. */
static int64_t integer_at(size_t place)
{
    int64_t value = -1;
    if (answer.size >= 8 * place + 8)
        memcpy(&value, answer.bytes + 8 * place, 8);
    return value;
}

static double share(void)
{
    double value = -1;
    if (answer.size == 8)
        memcpy(&value, answer.bytes, 8);
    return value;
}

static psk_hll * new_hll(void)
{
    psk_hll * state = aligned_alloc(psk_hll_alignment(), psk_hll_size());
    OK(psk_hll_create(state, &error));
    return state;
}

/* Destroys the state, and returns what it counted, or -1 for no sketch. */
static int64_t finish_hll(psk_hll * state)
{
    psk_buffer bytes = {0};
    OK(psk_hll_serialize(state, &bytes, &error));
    OK(ASK("prestoHLLCardinality", OF(bytes)));
    psk_buffer_free(&bytes);
    psk_hll_destroy(state);
    free(state);
    return integer_at(0);
}

static void test_hll(void)
{
    const psk_hll_options options = {0};
    psk_hll * built = new_hll();
    psk_buffer bytes = {0};
    /* Presto counts the bigints 1 to 514 as 503. */
    OK(psk_hll_insert_batch(&(psk_batch){.begin = 1, .end = 515, .state = built}, options, &number_column, &error));
    psk_hll_prefetch(built);
    psk_hll_prefetch(NULL);
    OK(psk_hll_serialize(built, &bytes, &error));
    CHECK(bytes.size == 2053 && bytes.data[0] == 3);

    psk_hll * copy = new_hll();
    OK(psk_hll_deserialize_borrowed(copy, bytes.data, bytes.size, &error));
    OK(psk_hll_deserialize(copy, bytes.data, bytes.size, &error));
    OK(psk_hll_merge(copy, options, copy, &error));
    OK(psk_hll_merge(copy, options, built, &error));
    const size_t before = allocations;
    OK(psk_hll_add(copy, options, bytes.data, bytes.size, &error));
    OK(psk_hll_add(copy, options, NULL, 0, &error));
    CHECK(allocations == before);

    /* Exactly as long as it claims, so that valgrind sees any read past the end. */
    for (size_t length = 1; length < bytes.size; length += 97)
    {
        uint8_t * cut = memcpy(malloc(length), bytes.data, length);
        CHECK(psk_hll_add(copy, options, cut, length, &error) == PSK_MALFORMED && strstr(error.message, "truncated"));
        CHECK(psk_hll_deserialize(copy, cut, length, NULL) == PSK_MALFORMED);
        free(cut);
    }
    CHECK(psk_hll_add(copy, options, (const uint8_t[]){2, 11, 1, 0, 0, 1, 0, 0}, 8, &error) == PSK_PRECISION_MISMATCH);
    const psk_remedy remedy = error.remedy;
    double max_standard_error = 0;
    OK(psk_hll_max_standard_error(remedy.precision, &max_standard_error, &error));
    CHECK(remedy.kind == PSK_FOLD && max_standard_error == 0.023 && !strstr(error.message, "prestoHLL"));
    CHECK(ASK("prestoHLLCardinality", SKETCH("020C0000", 8)) == PSK_MALFORMED && error.remedy.kind == PSK_DECODE_HEX);

    psk_buffer folded = {0};
    CHECK(psk_hll_serialize_as(copy, (psk_hll_options){.precision = 11}, &folded, &error) == PSK_OK && folded.data[1] == 11);
    CHECK(psk_hll_serialize_as(copy, (psk_hll_options){.precision = 13}, &folded, &error) == PSK_PRECISION_MISMATCH);
    CHECK(error.remedy.kind == PSK_NO_REMEDY);
    psk_buffer_free(&folded);

    CHECK(ASK("prestoHLLBounds", OF(bytes), INTEGER(2)) == PSK_OK && integer_at(0) < 503 && integer_at(1) > 514);
    CHECK(ASK("prestoHLLRegisters", OF(bytes)) == PSK_OK && answer.size == 4096);

    CHECK(finish_hll(built) == 503 && finish_hll(copy) == 503);
    psk_buffer_free(&bytes);
}

static void test_batch_with_places(void)
{
    /* Rows: a sketch, a filtered bad one, a NULL bad one, a bad one with no place, a sketch, a bad one, a sketch. */
    const uint8_t data[] = {2, 12, 1, 0, 0, 1, 0, 0, 9, 9, 9, 2, 12, 1, 0, 0, 2, 0, 0, 9, 2, 12, 1, 0, 0, 3, 0, 0};
    const uint64_t offsets[] = {0, 8, 9, 10, 11, 19, 20, 28};
    const uint8_t filter[] = {1, 0, 1, 1, 1, 1, 1}, nulls[] = {0, 0, 1, 0, 0, 0, 0};
    psk_hll *a = new_hll(), *b = new_hll();
    char * const places[] = {(char *)a, (char *)a, (char *)a, NULL, (char *)b, (char *)b, (char *)b};
    const psk_column column = {.value_type = PSK_STRING, .data = data, .offsets = offsets, .nulls = nulls};
    const psk_batch batch = {.end = 7, .places = places, .filter = filter};
    CHECK(psk_hll_add_batch(&batch, (psk_hll_options){0}, &column, &error) == PSK_MALFORMED);
    CHECK(finish_hll(a) == 1 && finish_hll(b) == 1);

    /* From the third row on: NULL has no answer, whatever lies under it, and the row after it is bad. */
    const psk_input rest = {.values = {.value_type = PSK_STRING, .data = data, .offsets = offsets + 2, .nulls = nulls + 2}};
    CHECK(call("prestoHLLCardinality", &rest, 1, 1) == PSK_OK && answer.rows == 1 && answer.size == 0);
    CHECK(call("prestoHLLCardinality", &rest, 1, 2) == PSK_MALFORMED);

    /* One array of all seven rows, with NULL for each bad one. */
    const uint8_t bad_are_null[] = {0, 1, 1, 1, 0, 1, 0};
    const psk_input array = {
        .values = {.value_type = PSK_STRING, .data = data, .offsets = offsets, .nulls = bad_are_null}, .arrays = (const uint64_t[]){0, 7}};
    CHECK(call("prestoHLLUnionOf", &array, 1, 1) == PSK_OK && answer.size == 4 + 3 * 4);
}

static void test_khll(void)
{
    const psk_khll_options options = {0};
    psk_khll * states[2];
    psk_buffer bytes[2] = {{0}}, stored = {0};
    for (size_t i = 0; i < 2; ++i)
    {
        states[i] = aligned_alloc(psk_khll_alignment(), psk_khll_size());
        OK(psk_khll_create(states[i], &error));
        const psk_batch batch = {.begin = 750 * i, .end = 750 * i + 1000, .state = states[i]};
        OK(psk_khll_insert_batch(&batch, options, &number_column, &number_column, &error));
        OK(psk_khll_serialize(states[i], &bytes[i], &error));
    }
    CHECK(ASK("prestoKHLLIntersectionCardinality", OF(bytes[0]), OF(bytes[1])) == PSK_OK && integer_at(0) == 250);
    CHECK(ASK("prestoKHLLContainment", OF(bytes[0]), OF(bytes[1])) == PSK_OK && share() == 0.25);
    CHECK(ASK("prestoKHLLJaccardIndex", OF(bytes[0]), OF(bytes[0])) == PSK_OK && share() == 1);
    CHECK(ASK("prestoKHLLReidentificationPotential", OF(bytes[0]), INTEGER(0)) == PSK_OK && share() == 0);
    CHECK(ASK("prestoKHLLUniquenessDistribution", OF(bytes[0]), INTEGER(3)) == PSK_OK && answer.size == 3 * 16);

    OK(psk_khll_deserialize(states[0], bytes[0].data, bytes[0].size, &error));
    OK(psk_khll_merge(states[0], options, states[0], &error));
    OK(psk_khll_add(states[0], options, bytes[1].data, bytes[1].size, &error));
    CHECK(psk_khll_add(states[0], options, bytes[1].data, bytes[1].size - 1, &error) == PSK_MALFORMED);
    OK(psk_khll_serialize(states[0], &bytes[0], &error));
    CHECK(ASK("prestoKHLLCardinality", OF(bytes[0])) == PSK_OK && integer_at(0) == 1750);
    CHECK(
        psk_khll_serialize_as(states[0], (psk_khll_options){.k = 8, .buckets = 256}, &stored, &error) == PSK_OK
        && stored.size == bytes[0].size);
    CHECK(psk_khll_serialize_as(states[0], (psk_khll_options){.k = 8, .buckets = 16}, &stored, &error) == PSK_PRECISION_MISMATCH);

    psk_buffer_free(&stored);
    for (size_t i = 0; i < 2; ++i)
    {
        psk_buffer_free(&bytes[i]);
        psk_khll_destroy(states[i]);
        free(states[i]);
    }
}

static void test_set_digest(void)
{
    const psk_set_digest_options options = {0};
    psk_set_digest * state = aligned_alloc(psk_set_digest_alignment(), psk_set_digest_size());
    psk_buffer first = {0}, all = {0};
    OK(psk_set_digest_create(state, &error));
    OK(psk_set_digest_insert_batch(&(psk_batch){.end = 100, .state = state}, &number_column, &error));
    OK(psk_set_digest_serialize(state, &first, &error));
    OK(psk_set_digest_deserialize(state, first.data, first.size, &error));
    OK(psk_set_digest_merge(state, options, state, &error));
    OK(psk_set_digest_add(state, options, first.data, first.size, &error));
    CHECK(psk_set_digest_add(state, options, first.data, first.size - 1, &error) == PSK_MALFORMED);
    OK(psk_set_digest_serialize(state, &all, &error));

    CHECK(ASK("prestoSetDigestCardinality", OF(all)) == PSK_OK && integer_at(0) == 100);
    CHECK(ASK("prestoSetDigestJaccardIndex", OF(all), OF(all)) == PSK_OK && share() == 1);
    CHECK(ASK("intersection_cardinality", OF(all), OF(all)) == PSK_OK && integer_at(0) == 100);
    CHECK(ASK("prestoSetDigestHashCounts", OF(all)) == PSK_OK && answer.size == 100 * 16 && integer_at(1) == 3);

    const psk_column doubles = {.value_type = PSK_FLOAT64, .data = numbers};
    CHECK(psk_set_digest_insert_batch(&(psk_batch){.end = 1, .state = state}, &doubles, &error) == PSK_BAD_ARGUMENT);
    const size_t build = function_named("prestoSetDigest");
    CHECK(psk_function_takes(build, 0, PSK_INT8, 0) && !psk_function_takes(build, 0, PSK_FLOAT64, 0));
    CHECK(!psk_function_takes(SIZE_MAX, 0, PSK_INT8, 0) && !psk_function_takes(build, 0, 99, 0));
    psk_buffer_free(&first);
    psk_buffer_free(&all);
    psk_set_digest_destroy(state);
    free(state);
}

static void test_counts(void)
{
    psk_hll * state = new_hll();
    uint64_t count = 0;
    OK(psk_approx_distinct_insert_batch(&(psk_batch){.end = 100, .state = state}, (psk_hll_options){0}, &number_column, &error));
    CHECK(psk_hll_state_cardinality(state, &count, &error) == PSK_OK && count == 100 && finish_hll(state) == 100);

    const uint8_t one[] = {2, 12, 1, 0, 64, 0, 0, 0}, two[] = {2, 12, 2, 0, 64, 0, 0, 0, 128, 0, 0, 0};
    CHECK(ASK("prestoHLLJaccardIndex", SKETCH(one, sizeof(one)), SKETCH(two, sizeof(two))) == PSK_OK && share() == 0.5);
    OK(ASK("prestoHLLIntersectionBounds", SKETCH(one, sizeof(one)), SKETCH(two, sizeof(two)), INTEGER(2)));
    CHECK(integer_at(0) == 1 && integer_at(1) == 1);
    /* Sixteen full buckets cannot show whether they hold one value. */
    const uint8_t full[] = {3, 4, 30, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    OK(ASK("prestoHLLIntersectionCardinality", SKETCH(one, sizeof(one)), SKETCH(full, sizeof(full))));
    CHECK(answer.rows == 1 && answer.size == 0);
}

static void test_misuse(void)
{
    const psk_hll_options options = {0};
    psk_hll * state = new_hll();
    const psk_batch batch = {.end = 1, .state = state};
    CHECK(psk_hll_create(NULL, &error) == PSK_NULL_POINTER);
    CHECK(psk_hll_add(state, options, NULL, 1, &error) == PSK_NULL_POINTER);
    CHECK(psk_hll_merge(state, options, NULL, &error) == PSK_NULL_POINTER);
    CHECK(psk_hll_serialize(state, NULL, &error) == PSK_NULL_POINTER);
    CHECK(psk_hll_insert_batch(&(psk_batch){.end = 1}, options, &number_column, &error) == PSK_NULL_POINTER);
    CHECK(psk_hll_insert_batch(&batch, (psk_hll_options){.precision = 17}, &number_column, &error) == PSK_BAD_ARGUMENT);
    CHECK(psk_hll_insert_batch(&batch, options, &(psk_column){.value_type = 99}, &error) == PSK_BAD_ARGUMENT);
    CHECK(psk_hll_add_batch(&batch, options, &number_column, &error) == PSK_BAD_ARGUMENT);
    CHECK(psk_set_allocator(counting_allocate, counting_free, &error) == PSK_BAD_ARGUMENT);
    CHECK(ASK("noSuchFunction", INTEGER(1)) == PSK_BAD_ARGUMENT);
    CHECK(ASK("prestoHLL", INTEGER(1)) == PSK_BAD_ARGUMENT && strstr(error.message, "aggregate"));
    CHECK(ASK("prestoHLLCardinality", INTEGER(1)) == PSK_BAD_ARGUMENT && strstr(error.message, "type"));
    CHECK(call("prestoHLLCardinality", NULL, 0, 1) == PSK_BAD_ARGUMENT && strstr(error.message, "number of arguments"));
    CHECK(call("prestoHLLCardinality", NULL, 1, 1) == PSK_NULL_POINTER);
    psk_hll_destroy(NULL);
    psk_buffer_free(NULL);
    CHECK(finish_hll(state) == -1);
}

static void test_panics(void)
{
    CHECK(psk_test_panic(&error) == PSK_PANIC && strstr(error.message, "psk_test_panic"));

    /* Offsets that go backwards are a real way to panic. The state outlives it. */
    psk_hll * state = new_hll();
    const psk_column column = {.value_type = PSK_STRING, .data = "abcd", .offsets = (const uint64_t[]){4, 2}};
    CHECK(psk_hll_insert_batch(&(psk_batch){.end = 1, .state = state}, (psk_hll_options){0}, &column, &error) == PSK_PANIC);
    CHECK(finish_hll(state) == -1);
}

int main(int argc, char ** argv)
{
    const bool host_allocator = argc > 1 && strcmp(argv[1], "--host-allocator") == 0;
    if (host_allocator)
        OK(psk_set_allocator(counting_allocate, counting_free, &error));
    for (int64_t i = 0; i < ROWS; ++i)
        numbers[i] = i;

    test_hll();
    test_batch_with_places();
    test_khll();
    test_set_digest();
    test_counts();
    test_misuse();
    CHECK(live_bytes == 0 && (allocations > 0) == host_allocator);
    test_panics();
    printf("%s: %d failures\n", psk_version(), failures);
    return failures != 0;
}
