# shellcheck shell=bash disable=SC2034,SC2154
# The part that the recipes NAME-stateful share. It plants the bugs of tracker.c in the subject `files`.
#
# A line of hooks/NAME has a file, a function, a word and a call. The call goes before the function's
# first line that has the word, or its second for `word#2`, or at its start for `{`. It adds no branch.

prepare() {
    local planted=$repository/bench/planted/stateful file function word call
    while read -r file function word call; do
        awk -v name="$function" -v word="$word" -v call="$call;" '
            BEGIN { nth = split(word, parts, "#") > 1 ? parts[2] : 1; word = parts[1] }
            !done && $0 ~ "^([a-zA-Z].*[ *])?" name " ?\\(" && !/;$/ { inside = 1 }
            inside && /^}/ { inside = 0 }
            inside && index($0, word) && !--nth {
                $0 = word == "{" ? $0 " " call : call " " $0
                inside = 0
                done = 1
            }
            { print }
            END { exit !done }' "$file" >planted.tmp || fail "$function in $file has no $word"
        grep -q '/transitions.h"$' planted.tmp || sed -i "1i #include \"$planted/transitions.h\"" planted.tmp
        mv planted.tmp "$file"
    done <"$planted/hooks/$files"

    "${STATEWALK_CLANG:-clang}" -g -O0 -fPIC -c "$planted/tracker.c" -o tracker.o
    ar rc libplanted.a tracker.o
    # Build systems put LDFLAGS before the objects that need the archive.
    export LDFLAGS="-Wl,--undefined=planted,$PWD/libplanted.a"
}
