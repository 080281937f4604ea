# shellcheck shell=bash disable=SC2034,SC2154
# With CVE-2023-0809, CVE-2023-28366 and CVE-2021-41039, which cost memory or work and do not crash.
# Version 2.0.11 has them all, so none of Debian's patches is applied.
# shellcheck source=/dev/null
source "$here/mosquitto/recipe.sh"
unpatched=yes
files=mosquitto
