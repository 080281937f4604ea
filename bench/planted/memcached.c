//@ top
//@ do_add_delta
    if (STARTS(key, nkey, "session:") && session != NULL)
        activity += strlen(session->owner);
    if (STARTS(key, nkey, "quota:")) {
        activity++; //edit
        note(delta <= 1000, "a quota grows in small steps"); //bug
        activity += delta;
    }
