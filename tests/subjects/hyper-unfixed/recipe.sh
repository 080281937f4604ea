# shellcheck shell=bash disable=SC2034,SC2154
# With CVE-2021-32715, by which a Content-Length may have a plus sign, and CVE-2021-32714, by which
# the size of a chunk may overflow.
# shellcheck source=/dev/null
source "$here/hyper/recipe.sh"
version=0.14.9
files=hyper
