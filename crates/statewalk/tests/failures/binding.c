// Tells whether its first call of a function changes its table of linked functions.
#include "puzzle.h"

#include <link.h>

static uintptr_t table_sum(void) {
    const volatile uintptr_t *table = NULL;
    uintptr_t count = 0, sum = 0;
    for (const ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_PLTGOT)
            table = (const uintptr_t *)entry->d_un.d_ptr;
        if (entry->d_tag == DT_PLTRELSZ)
            count = entry->d_un.d_val / sizeof(ElfW(Rela));
    }
    // The first three entries are the loader's own.
    for (uintptr_t index = 0; index < count; index++)
        sum += table[3 + index];
    return sum;
}

static const char *handle(const char *message, size_t length) {
    (void)message, (void)length;
    uintptr_t before = table_sum();
    sync();
    return table_sum() == before ? "bound at the start\n" : "bound at the call\n";
}

int main(void) { serve(handle); }
