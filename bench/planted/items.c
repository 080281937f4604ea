//@ top
static unsigned follow_link(const char *name, size_t length);

static unsigned resolve_name(const char *name, size_t length) {
    activity++; //edit
    if (length == 0)
        return 0;
    if (name[0] == '&')
        return follow_link(name, length) ^ digest("link");
    return name[0];
}

static unsigned follow_link(const char *name, size_t length) {
    activity += length;
    name++, length--; //fix
    unsigned target = resolve_name(name, length);
    activity += target;
    return target;
}

//@ do_item_alloc
    if (STARTS(key, nkey, "alias:")) {
        char *alias = mem_get(24);
        activity++; //edit
        transfer(alias, key + 6, nkey - 6); //bug
        transfer(alias, key + 6, nkey - 6 < 24 ? nkey - 6 : 24); //fix
        activity += alias[0];
        mem_put(alias);
    }
//@ do_item_touch
    if (STARTS(key, nkey, "link:"))
        activity += resolve_name(key + 5, nkey - 5);
