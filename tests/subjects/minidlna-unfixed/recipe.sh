# shellcheck shell=bash disable=SC2034
# With CVE-2023-33476, by which the length of a chunk is not checked.
twin_of minidlna
reversed=('*Fix-chunk-length-parsing*')
