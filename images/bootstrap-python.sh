#!/bin/sh
# Makes the image relbox-python:3.11 from Debian's packages, for a machine that reaches no image registry.
# relbox builds on that image if it lacks the official one. Needs mmdebstrap and a Docker engine.
set -eu
archive=$(mktemp --suffix=.tar)
trap 'rm -f "$archive"' EXIT
# The hook removes what mmdebstrap copies from this machine, so that no published image carries it.
mmdebstrap --quiet --variant=essential --include=python3,python3-venv,ca-certificates,libgomp1,libstdc++6,tzdata \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='rm -rf "$1/etc/hostname" "$1/etc/resolv.conf" "$1/etc/apt/sources.list"*' \
    bookworm "$archive"
docker import "$archive" relbox-python:3.11
