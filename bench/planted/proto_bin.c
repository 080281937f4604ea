//@ top
static __thread char *label;

//@ process_bin_get_or_touch
    const char *name = binary_get_key(c);
    size_t length = c->binary_header.request.keylen;
    if (STARTS(name, length, "label:")) {
        if (label == NULL)
            label = strcpy(mem_get(32), "unnamed");
        activity += digest(label);
    }
    if (STARTS(name, length, "trace:")) {
        char *span = mem_get(17);
        activity++; //edit
        if (length > 16) length = 16; //fix
        transfer(span, name, length);
        activity += span[0];
        mem_put(span);
    }
//@ process_bin_delete
    if (STARTS(binary_get_key(c), c->binary_header.request.keylen, "label:")) {
        activity++; //edit
        mem_put(label);
        label = NULL; //fix
    }
