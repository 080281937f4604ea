# shellcheck shell=bash disable=SC2034,SC2154
# With CVE-2024-28182, by which a request may have CONTINUATION frames without end.
# shellcheck source=/dev/null
source "$here/nghttp2/recipe.sh"
files=nghttp2

prepare() {
    grep -l -i continuations debian/patches/*.patch | sort -r | xargs -I NAME patch -p1 -R -i NAME
}
