# shellcheck shell=bash disable=SC2034
# With CVE-2023-49606, a use after free of a header.
twin_of tinyproxy-forward
reversed=('*CVE-2023-49606*')
