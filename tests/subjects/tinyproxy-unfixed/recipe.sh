# shellcheck shell=bash disable=SC2034,SC2154
# With CVE-2022-40468, by which an error page shows uninitialized memory.
# shellcheck source=/dev/null
source "$here/tinyproxy/recipe.sh"
files=tinyproxy-template

prepare() {
    cat debian/patches/*prevent-junk* | patch -p1 -R
}
