# shellcheck shell=bash disable=SC2034,SC2154
# Without Debian's patches, so with CVE-2023-51713.
# shellcheck source=/dev/null
source "$here/proftpd/recipe.sh"
unpatched=yes
files=proftpd
