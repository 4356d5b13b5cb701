/* Must not compile: the scope would end without having begun. */

#include <bareperf.h>

int skip(int is_bad) {
    if (is_bad) goto out;
    BAREPERF_SCOPE("skipped");
out:
    return is_bad;
}
