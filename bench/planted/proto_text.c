//@ top
static __thread char *route;

static size_t field_width(const char *key, size_t length) {
    size_t at = 0, width = 0;
    activity++; //edit
    while (at < length) {
        if (key[at] == '%') {
            activity += digest("escape");
            at++; //fix
            continue;
        }
        width++;
        at++;
    }
    return width;
}

//@ process_update_command
    if (KEY_STARTS("session:")) {
        activity++; //edit
        free(session);
        session = mem_get(sizeof(*session));
        snprintf(session->owner, sizeof(session->owner), "%s", tokens[KEY_TOKEN].value);
    }
//@ process_delete_command
    activity++; //edit
    if (KEY_STARTS("session:") && session != NULL) {
        if (settings.verbose > 2) fprintf(stderr, "session ends\n"); //edit
        free(session);
        session = NULL; //fix
    }
//@ process_get_command
    if (KEY_STARTS("session:") && session != NULL)
        activity += session->hits;
    if (KEY_STARTS("field:"))
        activity += field_width(tokens[KEY_TOKEN].value, tokens[KEY_TOKEN].length);
//@ process_touch_command
    if (KEY_STARTS("session:") && session != NULL)
        session->seen = current_time;
    if (KEY_STARTS("lease:")) {
        activity++; //edit
        note(tokens[2].value[0] != '-', "a lease cannot run backwards"); //bug
        activity += tokens[2].length;
    }
//@ process_mset_command
    if (KEY_STARTS("route:") && route == NULL) {
        route = mem_get(32);
        snprintf(route, 32, "%s", tokens[KEY_TOKEN].value);
    }
//@ process_mdelete_command
    if (KEY_STARTS("route:")) {
        activity++; //edit
        mem_put(route);
        route = NULL; //fix
    }
//@ process_mget_command
    if (KEY_STARTS("route:") && route != NULL)
        activity += digest(route);
//@ process_marithmetic_command
    if (KEY_STARTS("tenant:")) {
        const char *realm = strchr(tokens[KEY_TOKEN].value, '@');
        activity++; //edit
        if (realm != NULL) //fix
        activity += realm[1];
    }
