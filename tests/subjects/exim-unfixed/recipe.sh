# shellcheck shell=bash disable=SC2034
# With CVE-2023-51766, by which a dot beside a bare LF ends a message whose lines end in CRLF.
twin_of exim
reversed=('*CVE-2023-51766*')
