// What TeaVM's fiber.c and wasmill.udf.patches.Libc need of a system.

// There is one thread, so nothing ever waits for another.
void teavm_initFiber(void) {}
void teavm_waitFor(int64_t timeout) { abort(); }
void teavm_interrupt(void) {}

void wasmill_write(int descriptor, const int8_t *bytes, int32_t offset, int32_t length) {
    FILE *stream = descriptor == 1 ? stdout : stderr;
    fwrite(bytes + offset, 1, length, stream);
    fflush(stream);
}

void wasmill_sleep(int64_t millis) {
    nanosleep(&(struct timespec){millis / 1000, millis % 1000 * 1000000}, NULL);
}

// TeaVM seeds with the second, which gives all of a step's instances the same numbers.
void seed_at_random(unsigned seed) {
    getentropy(&seed, sizeof seed);
    (srand)(seed);
}
