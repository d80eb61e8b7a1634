#!/usr/bin/env bash
# Checks the files in deploy/, each with its own validator. Run it as `make validate`.
set -euo pipefail

cd "$(dirname "$0")/../../deploy"
PATH=$PWD/../.tools/validators/bin:$PWD/../.tools/bin:$PATH

POSTGRES_PASSWORD=a TERCET_ADMIN_TOKEN=b docker-compose --file compose.yaml config --quiet
../.tools/kubernetes/bin/kubernetes-validate --strict --kubernetes-version 1.30 kubernetes.yaml
promtool check rules alerts.yaml
actionlint github-workflow.yaml

# systemd wants the unit's program to exist, and only warns of an unknown key.
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
sed 's|/usr/local/bin/tercet|/bin/true|' tercet.service >"$folder/tercet.service"
if systemd-analyze verify "$folder/tercet.service" 2>&1 | grep tercet; then exit 1; fi
systemd-analyze security --offline=true --threshold=20 "$folder/tercet.service" | tail -n 1
