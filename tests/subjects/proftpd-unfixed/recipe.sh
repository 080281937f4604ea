# shellcheck shell=bash disable=SC2034
# Without Debian's patches, so with CVE-2023-51713.
twin_of proftpd
unpatched=yes
