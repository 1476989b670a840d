#!/usr/bin/env bash
# Run real agents through the proxy and with their plugins, with no network: tests/real_agents.sh pi codex claude
# Needs Linux, root (for the network namespace), iproute2, npm, and the README's test set-up.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A packages=(
  [pi]=@earendil-works/pi-coding-agent@1.11
  [codex]=@openai/codex@0.177
  [claude]=@anthropic-ai/claude-code@2.1
)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
npm install --silent --prefix "$scratch" node@22 $(for agent; do echo "${packages[$agent]}"; done)

unshare -n env -i HOME="$scratch" SOLPI_TEST_AGENTS="$*" \
  PATH="$scratch/node_modules/.bin:$PWD/.venv/bin:/usr/bin:/bin:/usr/sbin" \
  sh -c 'ip link set lo up && pytest -n 0 tests/hosts/test_real_*.py'
