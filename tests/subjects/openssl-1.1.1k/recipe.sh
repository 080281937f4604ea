# shellcheck shell=bash disable=SC2034
# The first release without CVE-2021-3449.
twin_of openssl-1.1.1j
version=111.15.0
