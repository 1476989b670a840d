#!/usr/bin/env bash
# Every benchmark: benchmarks/all.sh [DATA], where DATA holds transcripts/, logs/, pairs/, scenes/ and pages/.
set -euo pipefail
data=${1:+$(realpath "$1")}
cd "$(dirname "$0")"
export HEADROOM_OFFLINE=1 HEADROOM_BEACON=off HEADROOM_TELEMETRY=off

for benchmark in interfaces demo long_session proxy sizes; do
  python "$benchmark.py"
done
python logs.py logs
python magnify.py "${PHOTO:-../examples/blender/reference.png}"
if [ -n "$data" ]; then
  python logs.py "$data/logs"
  python pairs.py "$data/pairs"
  [ ! -d "$data/scenes" ] || python fit.py "$data/scenes"
  [ ! -d "$data/pages" ] || python pages.py "$data/pages"
  pipelines=(default thrifty lossless baselines/*.yaml)
  python -m solpi replay "$data/transcripts" --ways "${pipelines[@]/#/--pipeline=}"
  python proxy_bill.py "$data/transcripts"
  python tuning.py "$data/transcripts"
fi
