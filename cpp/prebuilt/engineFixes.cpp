/// Things that the prebuilt engine gets wrong as a server.

#include <dlfcn.h>

#include <limits>
#include <mutex>

#define GETTER "_ZN2DB7Context31getUserDefinedSQLObjectsStorageEv"
#define CONST_GETTER "_ZNK2DB7Context31getUserDefinedSQLObjectsStorageEv"

namespace
{

using Getter = void * (*)(void * context);

void * afterTheFirstCall(Getter original, void * context)
{
    static std::once_flag created;
    std::call_once(created, original, context);
    return original(context);
}

}

/// The engine, unlike ClickHouse itself, creates its storage for SQL functions with no lock. At start-up the threads
/// that load tables can race to do so, and one then destroys the storage that another is using. These two replace
/// the engine's getters (see exports.map), and let the first call finish before any other begins.
void * getStorage(void * context) __asm__(GETTER);
void * getConstStorage(void * context) __asm__(CONST_GETTER);

void * getStorage(void * context)
{
    static const auto original = reinterpret_cast<Getter>(dlsym(RTLD_NEXT, GETTER));
    return afterTheFirstCall(original, context);
}

void * getConstStorage(void * context)
{
    static const auto original = reinterpret_cast<Getter>(dlsym(RTLD_NEXT, CONST_GETTER));
    return afterTheFirstCall(original, context);
}

/// The engine, unlike ClickHouse itself, reads and parses the file of every SQL function again for each SELECT. A
/// server has them in memory from its start, so this replaces that reloading.
void reloadFunctions(void * storage) __asm__("_ZN2DB32UserDefinedSQLObjectsDiskStorage13reloadObjectsEv");

void reloadFunctions(void *)
{
}

extern "C" int je_mallctl(const char * name, void * old_value, size_t * old_size, void * new_value, size_t new_size);

/// The engine's jemalloc is told never to treat large blocks specially, but makes its first arena before it hears
/// that. That arena then hands each freed block of a column back to the kernel, and faults the next one in anew.
__attribute__((constructor)) static void keepLargeBlocks()
{
    size_t never = std::numeric_limits<ptrdiff_t>::max();
    je_mallctl("arena.0.oversize_threshold", nullptr, nullptr, &never, sizeof(never));
}
