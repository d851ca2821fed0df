#!/usr/bin/env bash
# Installs the package elsewhere, from `npm pack` and from a git URL, and uses it there as a user would.
# It needs the npm registry, so it is part of .ci/run and not of `npm test`.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

use() {
  echo "Installing from $1"
  mkdir "$work/$1" && cd "$work/$1"
  echo '{ "private": true, "type": "module" }' > package.json
  npm install --prefer-offline --no-audit --no-fund --loglevel=error "$2"
  npx --no-install pickup-relay demo
  cp "$root/test/package/consumer.ts" .
  "$root/node_modules/.bin/tsc" --strict --module nodenext --target es2023 --skipLibCheck consumer.ts
  node consumer.js
}

cd "$root"
npm pack --loglevel=error --pack-destination "$work" > /dev/null
use tarball "$(echo "$work"/*.tgz)"
use git "git+file://$root"
