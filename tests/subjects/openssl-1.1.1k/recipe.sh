# shellcheck shell=bash disable=SC2034,SC2154
# The first release without CVE-2021-3449.
# shellcheck source=/dev/null
source "$here/openssl-1.1.1j/recipe.sh"
version=111.15.0
