# shellcheck shell=bash disable=SC2034
# With CVE-2024-51741, by which a user's rule without rights fails an assertion.
twin_of redis
reversed=('*CVE-2024-51741*')
