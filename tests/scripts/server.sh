#!/usr/bin/env bash
# Runs a throwaway server on 127.0.0.1 until standard input closes, then removes its data.
#   server.sh postgres PORT [OPTION...]    the account is `postgres`, with no password; a line of input crashes it
#   server.sh pgbouncer PORT POSTGRES_PORT
#   server.sh chromedriver PORT
#   server.sh gitea PORT                   the administrator is `owner`, with the password in GITEA_PASSWORD
set -euo pipefail

tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools
port=$2
folder=$(mktemp -d "/tmp/tercet-$1.XXXXXX")
cd "$folder"

# Neither Postgres nor PgBouncer runs as root.
as=(env)
if [ "$(id -u)" = 0 ] && [[ $1 = p* ]]; then
    chown nobody "$folder"
    as=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

start_postgres() {
    local bin
    bin=$(cat "$tools/postgres-bin")
    [ -d data ] || "${as[@]}" "$bin/initdb" -D data -U postgres -A trust -E UTF8 --no-locale --no-sync >log
    "${as[@]}" "$bin/postgres" -D data -h 127.0.0.1 -p "$port" -k '' -c max_connections=300 "$@" 2>>log &
    stop_signal=QUIT
}

start_pgbouncer() {
    echo '"postgres" ""' >users
    cat >pgbouncer.ini <<INI
[databases]
* = host=127.0.0.1 port=$1
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = 3
INI
    "${as[@]}" "$(readlink -f "$tools/bin/pgbouncer")" pgbouncer.ini 2>log &
    stop_signal=KILL
}

start_chromedriver() {
    # In a group of its own, so that its browsers end with it.
    TMPDIR=$folder setsid "$tools/bin/chromedriver" --port="$port" >log 2>&1 &
    stop_signal=KILL group=-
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
        { kill "-$stop_signal" -- "${group:-}$server" && wait "$server"; } 2>/dev/null || true
    else
        cat log >&2 || true
    fi
    rm -rf "$folder"
}

trap stop EXIT
"start_$1" "${@:3}"
server=$!
while read -r _; do
    read -ra children <"/proc/$server/task/$server/children" || true
    { kill -KILL "$server" "${children[@]}" && wait "$server"; } 2>/dev/null || true
    sleep 1
    "start_$1" "${@:3}"
    server=$!
done
