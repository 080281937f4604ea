# shellcheck shell=bash disable=SC2034
# With CVE-2022-40468, by which an error page shows uninitialized memory.
twin_of tinyproxy-template
reversed=('*prevent-junk*')
