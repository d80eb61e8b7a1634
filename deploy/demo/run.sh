#!/usr/bin/env bash
# Starts a throwaway Gitea and tercet on 127.0.0.1, opens a faulty pull request, and prints its review.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
tercet=${CARGO_TARGET_DIR:-$root/target}/debug/tercet
work=$(mktemp -d)
random() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }

free_port() {
    local port
    while port=$((20000 + RANDOM % 10000)); (exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
    echo "$port"
}

# wait_for WHAT SECONDS COMMAND...
wait_for() {
    local deadline=$((SECONDS + $2))
    until "${@:3}" >/dev/null 2>&1; do
        if [ $SECONDS -ge $deadline ] || ! kill -0 "${service:-$$}" 2>/dev/null; then
            echo "error: gave up waiting for $1" >&2
            cat "$work/tercet.log" >&2 2>/dev/null
            exit 1
        fi
        sleep 0.2
    done
}

# api USER METHOD PATH [JSON]
api() {
    curl -fsS --noproxy '*' -u "$1:$GITEA_PASSWORD" -X "$2" -H 'content-type: application/json' -d "${4:-}" "$site/api/v1$3"
}

token_of() { api "$1" POST "/users/$1/tokens" '{"name": "demo", "scopes": ["all"]}' | sed 's/.*"sha1":"\([^"]*\)".*/\1/'; }

commit_and_push() {
    git add --all
    git -c user.name=Demo -c user.email=demo@example.invalid -c commit.gpgsign=false commit --quiet --message "$2"
    git push --quiet "http://owner:$GITEA_PASSWORD@127.0.0.1:$gitea_port/owner/shop.git" "HEAD:refs/heads/$1" 2>&1 |
        sed '/^remote:/d'
}

has_review() { api owner GET /repos/owner/shop/issues/1/comments | grep -q tercet:summary; }

stop() {
    if [ -n "${service:-}" ]; then { kill "$service" && wait "$service"; } 2>/dev/null || true; fi
    rm -rf "$work"
}
trap stop EXIT

# Of the caller's settings, only the model's are used.
unset DATABASE_URL DATABASE_URL_FILE "${!TERCET_GITHUB_@}" "${!TERCET_GITEA_@}" TERCET_REPOSITORIES
cd "$work"
gitea_port=$(free_port) port=$(free_port) GITEA_PASSWORD=$(random)
site=http://127.0.0.1:$gitea_port
export GITEA_PASSWORD NO_PROXY=127.0.0.1,${NO_PROXY:-} no_proxy=127.0.0.1,${no_proxy:-}

echo "Starting Gitea"
exec 4> >("$root/tests/scripts/server.sh" gitea "$gitea_port")
wait_for Gitea 60 api owner GET /user
api owner POST /admin/users "{\"username\": \"tercet\", \"email\": \"tercet@example.invalid\",
    \"password\": \"$GITEA_PASSWORD\", \"must_change_password\": false}" >/dev/null
api owner POST /user/repos '{"name": "shop", "default_branch": "main"}' >/dev/null

echo "Starting tercet, with ${TERCET_MODEL:-no model (set TERCET_MODEL for a full review)}"
TERCET_GITEA_WEBHOOK_SECRET=$(random)
export TERCET_GITEA_URL=$site TERCET_GITEA_WEBHOOK_SECRET
PATH=$(cat "$root/.tools/postgres-bin"):$PATH TERCET_GITEA_TOKEN=$(token_of tercet) TERCET_DATA_DIR=$work/data \
    TERCET_LISTEN=127.0.0.1:$port TERCET_ADMIN_LISTEN=127.0.0.1:0 "$tercet" serve 2>tercet.log 4>&- &
service=$!
wait_for tercet 60 curl -fsS --noproxy '*' --max-time 5 "http://127.0.0.1:$port/readyz"
TERCET_GITEA_TOKEN=$(token_of owner) "$tercet" install gitea:owner/shop --url "http://127.0.0.1:$port" 2>/dev/null

echo "Opening a pull request"
git -c init.defaultBranch=main init --quiet shop
cd shop
sed '/^# CHANGE/,$d' "$root/deploy/demo/orders.py.txt" >orders.py
commit_and_push main "Look up an order"
sed "/^# CHANGE/d; s/RANDOM/$(random)/" "$root/deploy/demo/orders.py.txt" >orders.py
commit_and_push search "Search orders by customer"
api owner POST /repos/owner/shop/pulls '{"title": "Search orders by customer", "head": "search", "base": "main"}' >/dev/null
wait_for "the review" 1800 has_review

echo
comments=$(api owner GET /repos/owner/shop/issues/1/comments)
body=${comments#*'"body":"'}
printf '%b\n' "${body%%'","assets"'*}" | sed 's/\\"/"/g; s/<!--.*-->//; s/<\/*sub>//g'
echo "$site/owner/shop/pulls/1"
if [ -t 0 ]; then
    echo "To try /review there, sign in as owner with the password $GITEA_PASSWORD"
    read -r -p "Press Enter to stop the demo and remove its data. " _
fi
