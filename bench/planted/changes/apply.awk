# Applies a planted change to the source tree in the current folder: awk -f apply.awk CHANGE
#
# A change holds only the lines that it adds. Each group of them follows a line
#
#     @ before|instead FILE FUNCTION TEXT
#
# and goes before, or instead of, the function's first line that has the text. The line with the
# function's name counts. What precedes the first group is for bench/changes: comments, and perhaps
# `fails-in FUNCTION...` for a bug that does not fail in one of the added lines.

function apply(    line, edited, inside, done) {
    while ((getline line <file) > 0) {
        if (!done && line ~ "^([a-zA-Z].*[ *])?" name " ?\\(" && line !~ /;$/) inside = 1
        if (line ~ /^}/) inside = 0
        if (inside && index(line, text)) {
            edited = edited added
            inside = 0
            done = 1
            if (place == "instead") continue
        }
        edited = edited line "\n"
    }
    close(file)
    if (!done) {
        print FILENAME ": " name " in " file " has no " text >"/dev/stderr"
        failed = 1
        exit 1
    }
    printf "%s", edited >file
    close(file)
}

/^@ / {
    if (file) apply()
    place = $2
    file = $3
    name = $4
    text = substr($0, length($1 $2 $3 $4) + 5)
    added = ""
    next
}
{ added = added $0 "\n" }
END { if (!failed) apply() }
