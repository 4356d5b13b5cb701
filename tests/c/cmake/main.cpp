// Scopes in C++, with no set-up call. The report goes where the environment says.

#include <bareperf.h>

#include <stdexcept>
#include <vector>

template <typename Item> struct Filler {
    static size_t fill(size_t items) {
        BAREPERF_SCOPE("fill");
        const std::vector<Item> filled(items, Item(1));
        if (items > 1000) throw std::length_error("too many");
        return filled.size();
    }
};

int main() {
    bareperf_counters *counters = nullptr;
    uint64_t faults = 0;
    if (bareperf_counters_open(&counters, "page-faults:u", nullptr, 0) != BAREPERF_OK) return 1;
    for (int round = 0; round < 3; round++) {
        try {
            [] { BAREPERF_SCOPE_KEY("lambda", 2, Filler<char>::fill(1 << 24)); }();
            return 2;
        } catch (const std::length_error &) {
        }
    }
    return bareperf_counters_read(counters, &faults, 1) != BAREPERF_OK || faults == 0;
}
