# shellcheck shell=bash disable=SC2034
# With CVE-2023-0809, CVE-2023-28366 and CVE-2021-41039, which cost memory or work and do not crash.
# Version 2.0.11 has them all, so none of Debian's patches is applied.
twin_of mosquitto
unpatched=yes
