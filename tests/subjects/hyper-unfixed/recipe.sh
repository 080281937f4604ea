# shellcheck shell=bash disable=SC2034
# With CVE-2021-32715, by which a Content-Length may have a plus sign, and CVE-2021-32714, by which
# the size of a chunk may overflow.
twin_of hyper
version=0.14.9
