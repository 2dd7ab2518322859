#include <PrestoSketches/Library.h>

#include <Common/CurrentMemoryTracker.h>
#include <Common/Exception.h>
#include <Interpreters/Context.h>
#include <Interpreters/ProcessList.h>
#include <PrestoSketches/Compatibility.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <new>
#include <utility>

namespace DB
{

namespace ErrorCodes
{
extern const int BAD_ARGUMENTS;
extern const int EXTERNAL_LIBRARY_ERROR;
extern const int INCORRECT_DATA;
extern const int TOO_LARGE_STRING_SIZE;
}

namespace PrestoSketches
{

namespace
{

/// Asking the memory tracker is too slow for every row, and it only hears of memory in megabytes anyway.
constexpr size_t BYTES_BETWEEN_CHECKS = 256 * 1024;
thread_local size_t bytes_since_check = 0;

/// Even the coarse clock takes as long as a small call. So while calls are quick, it is read only after several.
constexpr unsigned MAX_CALLS_BETWEEN_LOOKS = 16;
thread_local unsigned calls_between_looks = 1;
thread_local unsigned calls_until_look = 1;
thread_local long last_tick = 0;

/// ClickHouse's `operator new` counts towards the query's memory.
void * allocate(size_t size, size_t alignment) noexcept
{
    bytes_since_check += size;
    if (alignment <= alignof(void *))
        return ::operator new(size, std::nothrow);
    return ::operator new(size, std::align_val_t{alignment}, std::nothrow);
}

void deallocate(void * pointer, size_t size, size_t alignment) noexcept
{
    if (alignment <= alignof(void *))
        ::operator delete(pointer, size);
    else
        ::operator delete(pointer, size, std::align_val_t{alignment});
}

int errorCode(psk_status status)
{
    if (status == PSK_MALFORMED)
        return ErrorCodes::INCORRECT_DATA;
    if (status == PSK_PRECISION_MISMATCH || status == PSK_BAD_ARGUMENT)
        return ErrorCodes::BAD_ARGUMENTS;
    if (status == PSK_TOO_LARGE)
        return ErrorCodes::TOO_LARGE_STRING_SIZE;
    /// Not LOGICAL_ERROR, on which a server can be set to abort.
    return ErrorCodes::EXTERNAL_LIBRARY_ERROR;
}

/// The library's messages know no SQL.
String hint(psk_remedy remedy)
{
    if (remedy.kind == PSK_FOLD)
        return " with prestoHLLUnion(" + maxStandardError(remedy.precision) + ")(sketch)";
    if (remedy.kind == PSK_DECODE_HEX)
        return "; unhex decodes it";
    if (remedy.kind == PSK_DECODE_BASE64)
        return "; base64Decode decodes it";
    if (remedy.kind == PSK_CONVERT)
        return " with prestoTDigestConvert";
    return {};
}

QueryStatusPtr currentQuery()
{
    const ContextPtr context = queryContext();
    return context ? context->getProcessListElementSafe() : nullptr;
}

/// Asks the query at most once for each tick of the clock, which is a few milliseconds.
[[gnu::noinline]] void lookAtTheTime()
{
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    const bool has_ticked = std::exchange(last_tick, now.tv_nsec) != now.tv_nsec;
    calls_between_looks = has_ticked ? 1 : std::min(2 * calls_between_looks, MAX_CALLS_BETWEEN_LOOKS);
    calls_until_look = calls_between_looks;
    /// With timeout_overflow_mode = 'break' this does not throw, and the query ends after the block.
    if (const auto query = has_ticked ? currentQuery() : nullptr)
        query->checkTimeLimit();
}

}

void installAllocator()
{
    [[maybe_unused]] static const bool installed = (call("psk_set_allocator", psk_set_allocator, allocate, deallocate), true);
}

void throwError(std::string_view function_name, psk_status status, const psk_error & error)
{
    throw Exception(errorCode(status), "Function {}: {}{}", function_name, std::string_view(error.message), hint(error.remedy));
}

void checkMemoryLimit()
{
    if (bytes_since_check >= BYTES_BETWEEN_CHECKS)
    {
        bytes_since_check = 0;
        CurrentMemoryTracker::check();
    }
}

void checkTimeLimit()
{
    if (--calls_until_look == 0)
        lookAtTheTime();
}

bool isInQuery()
{
    return currentQuery() != nullptr;
}

String maxStandardError(uint8_t precision)
{
    double error = 0;
    call("psk_hll_max_standard_error", psk_hll_max_standard_error, precision, &error);
    return numberText(error);
}

String numberText(double number)
{
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

}

}
