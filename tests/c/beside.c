/* Uses the probes and another Rust library, which unwinds, in one program. */

#include <stdbool.h>

#include "report.h"

bool caught_in_rust(void);

int main(void) {
    {
        BAREPERF_SCOPE("rust");
        CHECK(caught_in_rust());
    }
    take_report(BAREPERF_JSON);
    CHECK(FIGURE("rust", "calls") == 1);
    return 0;
}
