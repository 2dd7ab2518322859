/// The engine, unlike ClickHouse itself, creates its storage for SQL functions with no lock. At start-up the threads
/// that load tables can race to do so, and one then destroys the storage that another is using. These two replace
/// the engine's getters (see exports.map), and let the first call finish before any other begins.

#include <dlfcn.h>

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
