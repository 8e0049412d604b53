#!/usr/bin/env bash
# Installs or upgrades the monitor on 64-bit Raspberry Pi OS or Debian. docs/raspberry-pi.md says what it does.
set -euo pipefail
umask 022

HERE=$(dirname "$(realpath "$0")")
PROJECT=$(dirname "$HERE")
CURRENT=/opt/edge-osr # A link into RELEASES.
RELEASES=/opt/edge-osr-releases
WORK=$RELEASES/work # Not under /tmp, which may be a small part of the memory.
UNIT=/etc/systemd/system/edge-osr.service
JOURNAL_SETTINGS=/etc/systemd/journald.conf.d/90-edge-osr.conf
JOURNAL_MB=100
NEEDED_DISK_MB=1500
COMPILER_MB=700
TRIAL_S=15
# The unit as the guide once had owners copy it, so that such a copy does not pass for an edited one.
HAND_COPIED_UNIT=b354a7e8dfe0faea09bd057459c0ec8b1c2e52aa01c484b5835df4135b5d5605
SETTINGS_FILES=(
    /etc/edge-osr/{monitor.toml,edge-osr.env,broker-logins} "$UNIT"
    /etc/mosquitto/{conf.d/edge-osr.conf,edge-osr.acl,edge-osr.passwords}
)

release='' earlier='' wants_broker='' has_lists='' is_switching='' was_running='' is_wanted='' is_done=''

say() { echo "==> $*"; }
fail() {
    echo "install.sh: $*" >&2
    exit 1
}
has_systemd() { [[ -d /run/systemd/system ]]; }
unit_says() { systemctl show --value --property "$1" edge-osr; }
as_monitor() { runuser -u edge-osr -- "$@"; }
# If memory runs out, this goes and a running monitor stays.
yielding() { nice choom -n 1000 -- "$@"; }

check_machine() {
    ((EUID == 0)) || fail "Run it with sudo."
    [[ -f $PROJECT/pyproject.toml ]] || fail "It needs the whole project around it. Copy the whole folder."
    command -v apt-get systemctl >/dev/null || fail "It is for Raspberry Pi OS and Debian."
    [[ $(dpkg --print-architecture) =~ ^(arm64|amd64)$ ]] || fail "It needs the 64-bit Raspberry Pi OS."
    mkdir -p $RELEASES
    exec 9>$RELEASES/.lock
    flock --nonblock 9 || fail "It is already running."
}

update_lists() {
    [[ $has_lists ]] || apt-get -qq update
    has_lists=yes
}

need_packages() {
    local name missing=()
    for name; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    update_lists
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends \
        "${missing[@]}" >/dev/null
}

# Debian's build where it is new enough. It is only unpacked, since installing it would bring a second NumPy.
add_hnswlib() {
    local site=$1 version compiled
    update_lists
    version=$(LC_ALL=C apt-cache policy python3-hnswlib | awk '/Candidate: [0-9]/ {print $2}')
    compiled=$CURRENT/${site#"$release"/}
    if dpkg --compare-versions "${version:-0}" ge 0.8; then
        install -d -o _apt $WORK/deb
        (cd $WORK/deb && apt-get -qq download python3-hnswlib && dpkg-deb --extract ./*.deb .)
        cp -r $WORK/deb/usr/lib/python3/dist-packages/hnswlib* "$site"
    elif compgen -G "$compiled/hnswlib*.so" >/dev/null; then
        cp -r "$compiled"/hnswlib* "$site"
    else
        compile_hnswlib
    fi
}

compile_hnswlib() {
    local free_mb flags="-DNDEBUG -g0 --param ggc-min-expand=10 --param ggc-min-heapsize=32768" # Half the memory.
    need_packages g++ python3-dev
    free_mb=$(awk '/^(MemAvailable|SwapFree):/ {kb += $2} END {print int(kb / 1024)}' /proc/meminfo)
    if ((free_mb < COMPILER_MB)); then
        say "Adding a swap file while hnswlib is compiled"
        (umask 077 && fallocate --length ${COMPILER_MB}M $WORK/swap && mkswap $WORK/swap >/dev/null && swapon $WORK/swap) ||
            fail "There is too little memory to compile hnswlib. Raspberry Pi OS Trixie has it ready made."
    fi
    say "Compiling hnswlib, which takes a while"
    # Not for this very processor, since a card may move to another Pi.
    HNSWLIB_NO_NATIVE=1 CFLAGS=$flags CXXFLAGS=$flags pip_install --no-deps 'hnswlib>=0.8'
    clear_work
}

pip_install() { TMPDIR=$WORK yielding "$release/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check "$@"; }

clear_work() {
    [[ ! -f $WORK/swap ]] || swapoff $WORK/swap 2>/dev/null || true
    rm -rf $WORK
    mkdir $WORK
}

works() { yielding "$1/bin/python" -I -c 'import av, hnswlib, onnxruntime, edge_osr.app.service'; }

# Beside the release in use, which goes on monitoring meanwhile.
build_release() {
    local code
    code=$(cd "$PROJECT" && {
        /usr/bin/python3 -V
        find edge_osr pyproject.toml -name __pycache__ -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
    } | sha256sum | cut -c -8)
    if [[ $earlier == *-$code ]] && works "$earlier" 2>/dev/null; then
        release=$earlier
        return
    fi
    (($(df --output=avail -m $RELEASES | tail -1) >= NEEDED_DISK_MB)) ||
        fail "It needs $NEEDED_DISK_MB MB of free space under /opt."
    release=$RELEASES/$(date +%Y%m%d-%H%M%S)-$code
    say "Installing edge-osr and its libraries, which takes some minutes"
    TMPDIR=$WORK /usr/bin/python3 -m venv "$release"
    add_hnswlib "$(echo "$release"/lib/python3*/site-packages)"
    pip_install --only-binary :all: "$PROJECT"
    works "$release"
    sync --file-system "$release"
}

keep_the_log() {
    # A journal that is already larger lasts too, and the cap would cut it short.
    [[ ! -e $JOURNAL_SETTINGS ]] && (($(du -sm /var/log/journal 2>/dev/null | cut -f1) + 0 <= JOURNAL_MB)) || return 0
    mkdir -p "$(dirname $JOURNAL_SETTINGS)"
    printf '[Journal]\nStorage=persistent\nSystemMaxUse=%dM\n' $JOURNAL_MB >$JOURNAL_SETTINGS
    if has_systemd; then
        systemctl restart systemd-journald
        journalctl --flush
    fi
}

install_unit() {
    if [[ ! -e $UNIT || $(sha256sum <$UNIT) == $HAND_COPIED_UNIT* ]] || cmp -s $UNIT $RELEASES/unit; then
        install -m 644 "$HERE/edge-osr.service" $UNIT
    elif ! cmp -s $UNIT "$HERE/edge-osr.service"; then
        say "$UNIT was edited, so it stays. Compare it with $HERE/edge-osr.service."
    fi
}

databases() { find /var/lib/edge-osr -name "*.sqlite$1" -type f 2>/dev/null || true; }

# Opening a database also folds its write-ahead log into it, so that the one file is all of it.
format_of() {
    as_monitor /usr/bin/python3 -I -c 'import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
print(*database.execute("PRAGMA user_version").fetchone())
database.close()' "$1" 2>/dev/null || true
}

# A new release may bring them to a format that the earlier one cannot read.
copy_databases() {
    local file
    while read -r file; do
        format_of "$file" >/dev/null
        as_monitor cp "$file" "$file.before-upgrade"
    done < <(databases '')
}

restore_databases() {
    local copy file
    while read -r copy; do
        file=${copy%.before-upgrade}
        # One whose format is the same stays, with any alert that came meanwhile.
        if [[ $(format_of "$file") != "$(format_of "$copy")" ]]; then
            as_monitor rm -f "$file-wal" "$file-shm"
            as_monitor mv "$copy" "$file"
        fi
    done < <(databases .before-upgrade)
}

delete_database_copies() { databases .before-upgrade | xargs -r -d '\n' runuser -u edge-osr -- rm -f; }

point_at() {
    if [[ -d $CURRENT && ! -L $CURRENT ]]; then # Installed by hand. Its programs still run through the link.
        mv -T $CURRENT $RELEASES/by-hand
        earlier=$RELEASES/by-hand
    fi
    ln -sfn "$1" $CURRENT
}

failed_sources() { unit_says StatusText | grep -oE ': (failed|bundle_refused)' | wc -l || true; }

start_and_watch() {
    local failed_before=$1 process
    say "Starting the monitor"
    systemctl restart edge-osr || return
    process=$(unit_says MainPID)
    sleep $TRIAL_S
    [[ $process != 0 && $(unit_says MainPID) == "$process" ]] || return
    [[ ! $was_running ]] || (($(failed_sources) <= failed_before))
}

switch_over() {
    local failed_before=0
    if has_systemd && systemctl --quiet is-active edge-osr; then
        was_running=yes failed_before=$(failed_sources)
    fi
    if [[ $was_running || ! -e $UNIT ]] || systemctl --quiet is-enabled edge-osr; then is_wanted=yes; fi
    is_switching=yes
    [[ ! -e $UNIT ]] || ! has_systemd || systemctl stop edge-osr
    delete_database_copies
    copy_databases
    point_at "$release"
    ln -sfn $CURRENT/bin/edge-osr /usr/local/bin/edge-osr
    install_unit
    [[ -e $WORK/before$UNIT ]] || systemctl --quiet enable edge-osr
    if ! has_systemd; then
        say "systemd is not running here, so the monitor starts at the next boot."
        return
    fi
    systemctl daemon-reload
    if [[ $wants_broker ]]; then systemctl restart mosquitto; fi
    if [[ ! $is_wanted ]]; then
        say "The monitor was switched off, and stays so. Start it with: sudo systemctl enable --now edge-osr"
    elif ! start_and_watch "$failed_before"; then
        journalctl --unit edge-osr --lines 15 --output cat --no-pager >&2
        fail "The monitor did not start well. Its log is above."
    fi
}

remember_settings() {
    local file
    mkdir -m 700 $WORK/before
    for file in "${SETTINGS_FILES[@]}"; do
        [[ ! -e $file ]] || cp -a --parents "$file" $WORK/before
    done
}

put_back() {
    local file
    if [[ $is_switching ]]; then
        ! has_systemd || systemctl stop edge-osr
        [[ -e $WORK/before$UNIT ]] || systemctl --quiet disable edge-osr
        restore_databases
        if [[ $earlier ]]; then point_at "$earlier"; else rm -f $CURRENT /usr/local/bin/edge-osr; fi
    fi
    if [[ -e $WORK/before/whole ]]; then
        for file in "${SETTINGS_FILES[@]}"; do
            if [[ -e $WORK/before$file ]]; then cp -a "$WORK/before$file" "$file"; else rm -f "$file"; fi
        done
    fi
    if [[ $is_switching ]] && has_systemd; then
        systemctl daemon-reload
        [[ ! $wants_broker ]] || systemctl restart mosquitto
        [[ ! ($is_wanted && $earlier) ]] || systemctl start edge-osr
    fi
    [[ ! $earlier ]] || echo "install.sh: Nothing was upgraded. The earlier version and its settings are in place." >&2
}

delete_unused_releases() {
    local folder
    for folder in "$RELEASES"/*/; do
        [[ $folder -ef $CURRENT ]] || rm -rf "$folder"
    done
}

finish() {
    set +e
    trap '' INT TERM HUP PIPE
    [[ $is_done ]] || put_back
    delete_database_copies
    clear_work
    delete_unused_releases
}

main() {
    local argument
    for argument; do
        [[ $argument != --broker ]] || wants_broker=yes
    done
    # Mistakes in the options show at once, where there is a Python to read them.
    if [[ -x /usr/bin/python3 ]]; then
        /usr/bin/python3 -I -c 'import tomllib' 2>/dev/null || fail "It needs Raspberry Pi OS Bookworm or later."
        /usr/bin/python3 -I "$HERE/configure.py" check "$@"
    fi
    [[ ! " $* " =~ \ (-h|--help)\  ]] || exit 0
    check_machine
    [[ ! -e $CURRENT ]] || earlier=$(realpath $CURRENT)
    cd /
    clear_work
    trap finish EXIT
    trap 'exit 130' INT TERM HUP PIPE

    need_packages python3-venv libportaudio2
    if ! command -v rpicam-vid >/dev/null && apt-cache show rpicam-apps-lite &>/dev/null; then
        need_packages rpicam-apps-lite
    fi
    build_release
    if [[ $wants_broker ]]; then need_packages mosquitto; fi
    id edge-osr &>/dev/null || useradd --system --user-group --no-create-home --shell /usr/sbin/nologin edge-osr
    keep_the_log
    remember_settings
    touch $WORK/before/whole
    "$release/bin/python" -I "$HERE/configure.py" write "$@"
    switch_over
    is_done=yes
    cp "$HERE/edge-osr.service" $RELEASES/unit
    "$release/bin/python" -I "$HERE/configure.py" report "$@"
}

main "$@"
