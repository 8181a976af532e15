// Conversions between text and floating point, for wasmill.udf.patches.FloatPatches. The C library
// is exact, but slow, since it computes in 128 bits. So the usual numbers take a short cut: if both
// the digits and the power of ten are exact as doubles, one division rounds correctly.

static const double powers_of_ten[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
enum { EXACT_DIGITS = 15 };

// Reads a number such as -12.5 with few enough digits, or returns false.
static bool parse_plain(const char *text, double *value) {
    bool is_negative = *text == '-';
    int64_t digits = 0;
    int count = 0, point = -1;
    for (text += is_negative; *text; text++) {
        if (*text == '.' && point < 0) point = count;
        else if (*text < '0' || *text > '9' || ++count > EXACT_DIGITS) return false;
        else digits = 10 * digits + (*text - '0');
    }
    *value = (is_negative ? -1.0 : 1.0) * digits / powers_of_ten[point < 0 ? 0 : count - point];
    return count > 0;
}

// Stores the number that is all of a C string, or returns false.
bool wasmill_parse_double(const void *text, int32_t is_float, double *value) {
    if (!is_float && parse_plain(text, value)) return true;
    char *end;
    *value = is_float ? strtof(text, &end) : strtod(text, &end);
    return end != text && *end == 0;
}

static int64_t strip_zeros(int64_t digits, int32_t *scale) {
    for (; digits % 10 == 0; digits /= 10) {
        --*scale;
    }
    return digits;
}

// The fewest digits that read back as a positive value, which is those over 10^scale.
int64_t wasmill_shortest_digits(double value, int32_t is_float, int32_t *scale) {
    for (*scale = 0; !is_float && *scale <= EXACT_DIGITS; ++*scale) {
        double digits = rint(value * powers_of_ten[*scale]);
        if (digits >= powers_of_ten[EXACT_DIGITS]) break;
        if (digits / powers_of_ten[*scale] == value) return strip_zeros(digits, scale);
    }
    // A normal number that fewer digits would do for comes out as those, followed by zeros.
    bool is_normal = is_float ? isnormal((float)value) : isnormal(value);
    for (int decimals = !is_normal ? 1 : is_float ? 5 : 14;; decimals++) {
        char text[32], *exponent;
        snprintf(text, sizeof text, "%.*e", decimals, value);
        if (decimals == 16 || (is_float ? strtof(text, NULL) : strtod(text, NULL)) == value) {
            text[1] = text[0]; // Drops the point.
            int64_t digits = strtoll(text + 1, &exponent, 10);
            *scale = decimals - atoi(exponent + 1);
            return strip_zeros(digits, scale);
        }
    }
}
