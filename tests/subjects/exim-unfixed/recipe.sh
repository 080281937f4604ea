# shellcheck shell=bash disable=SC2034,SC2154
# With CVE-2023-51766, by which a dot beside a bare LF ends a message whose lines end in CRLF.
# shellcheck source=/dev/null
source "$here/exim/recipe.sh"
files=exim

prepare() {
    # Only the parts for src/: later patches have changed the documents.
    awk '/^--- a\// { is_code = /^--- a\/src\// } is_code' debian/patches/*CVE-2023-51766* |
        patch -p1 -R
}
