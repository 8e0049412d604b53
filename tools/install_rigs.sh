#!/bin/sh
# Installs the real parts that the tests run against. Safe to run again, and quick when all is there.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:/usr/sbin:/sbin"

has() { command -v "$1" >/dev/null 2>&1; }

missing=""
need() { has "$1" || missing="$missing $2"; }
need mosquitto mosquitto
need mosquitto_sub mosquitto-clients
need ffmpeg ffmpeg
need openssl openssl
need shellcheck shellcheck
need cc "gcc libc6-dev"
has firefox || need firefox-esr firefox-esr
has chromium-browser || need chromium chromium
if has dpkg-query; then
    for library in libportaudio2 libasound2-plugins; do
        dpkg-query -W -f '${Status}' "$library" 2>/dev/null | grep -q "ok installed" || missing="$missing $library"
    done
fi

if [ -n "$missing" ]; then
    if ! has apt-get; then
        echo "The tests need:$missing. Install them with this system's package manager." >&2
        exit 1
    fi
    as_root=""
    [ "$(id -u)" -eq 0 ] || as_root="sudo"
    $as_root apt-get update -qq
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi

if ! has mediamtx && [ ! -x .rigs/mediamtx/bin/mediamtx ]; then
    for conda in micromamba mamba conda ""; do
        has "$conda" && break
    done
    if [ -z "$conda" ]; then
        echo "The tests need mediamtx, an RTSP server. Put it on PATH, or install micromamba," \
            "mamba or conda and run this again to get it from conda-forge." >&2
        exit 1
    fi
    rm -rf .rigs/mediamtx
    "$conda" create -y -q -p "$PWD/.rigs/mediamtx" --override-channels -c conda-forge mediamtx
fi
