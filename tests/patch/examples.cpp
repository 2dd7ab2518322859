/// Prints each aggregate function's example and its result.

#include <PrestoSketches/AggregateManual.h>

#include <cstdio>
#include <utility>

int main()
{
    using Manual = DB::PrestoSketches::AggregateManual;
    const std::pair<String, Manual> manuals[]
        = {{"prestoHLL", Manual::ofHLL()},
           {"prestoHLLUnion", Manual::ofHLLUnion()},
           {"prestoKHLL", Manual::ofKHLL()},
           {"prestoKHLLUnion", Manual::ofKHLLUnion()},
           {"prestoSetDigest", Manual::ofSetDigest()},
           {"prestoSetDigestUnion", Manual::ofSetDigestUnion()},
           {"prestoApproxDistinct", Manual::ofApproxDistinct()}};
    for (const auto & [name, manual] : manuals)
    {
        for (const auto & documentation : {manual.document(name, name), manual.documentMerge(name)})
            std::printf("%s\t%s\n", documentation.examples.at(0).query.c_str(), documentation.examples.at(0).result.c_str());
    }
}
