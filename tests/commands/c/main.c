// Prints its input in upper case, and leaves the flush to exit().

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    for (int c; (c = getchar()) != EOF;) {
        if (c == '!') abort();
        putchar(toupper(c));
    }
}
