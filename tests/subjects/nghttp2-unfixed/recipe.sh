# shellcheck shell=bash disable=SC2034
# With CVE-2024-28182, by which a request may have CONTINUATION frames without end.
twin_of nghttp2
reversed=('*max_continuations*' '*Limit-CONTINUATION*')
