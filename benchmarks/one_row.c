/* Times one call per row, on varying rows. SCORE is an expression that calls `function` on `row`. */
#include <stdint.h>
#include <time.h>

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * (int64_t)1000000000 + time.tv_nsec;
}

/* `together` calls share each reading of the clock, which alone takes longer than one tree. */
void time_calls(void *function, const char *rows, int64_t stride, int64_t n, int64_t together, double *answers, double *seconds)
{
    for (int64_t first = 0; first + together <= n; first += together) {
        const int64_t start = now();
        for (int64_t i = first; i < first + together; i++) {
            const void *row = rows + i * stride;
            double out[2] = {0, 0};
            answers[i] = SCORE;
        }
        seconds[first / together] = (now() - start) * 1e-9 / together;
    }
}
