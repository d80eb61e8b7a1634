#!/usr/bin/env bash
# Runs a throwaway server on 127.0.0.1 until standard input closes, then removes its data.
#   server.sh postgres PORT    the account is `postgres`, with no password
#   server.sh gitea PORT       the administrator is `owner`, with the password in GITEA_PASSWORD
set -euo pipefail

tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools
port=$2
folder=$(mktemp -d "/tmp/tercet-$1.XXXXXX")
cd "$folder"

start_postgres() {
    local bin as=(env)
    bin=$(cat "$tools/postgres-bin")
    if [ "$(id -u)" = 0 ]; then
        chown nobody "$folder"
        as=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
    fi
    "${as[@]}" "$bin/initdb" -D data -U postgres -A trust -E UTF8 --no-locale --no-sync >log
    "${as[@]}" "$bin/postgres" -D data -h 127.0.0.1 -p "$port" -k '' -c fsync=off -c max_connections=300 2>>log &
    stop_signal=QUIT
}

start_gitea() {
    cat >app.ini <<INI
RUN_USER = $(id -un)
WORK_PATH = $folder
; It is on loopback, holds nothing, and is gone in minutes.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = http://127.0.0.1:$port/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = $folder/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
DISABLE_REGISTRATION = true
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
INI
    local gitea=("$tools/bin/gitea" --config "$folder/app.ini")
    "${gitea[@]}" migrate >log
    "${gitea[@]}" admin user create --admin --username owner --password "$GITEA_PASSWORD" \
        --email owner@example.invalid --must-change-password=false >>log
    "${gitea[@]}" web >>log 2>&1 &
    stop_signal=KILL
}

stop() {
    if [ -n "${server:-}" ]; then
        { kill "-$stop_signal" "$server" && wait "$server"; } 2>/dev/null || true
    else
        cat log >&2 || true
    fi
    rm -rf "$folder"
}

trap stop EXIT
"start_$1"
server=$!
read -r _ || true
