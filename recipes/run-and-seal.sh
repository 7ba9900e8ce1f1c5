#!/usr/bin/env bash
# Runs an engine that writes a results file, and seals what happened: a pass, a failure or a crash.
#
#   run-and-seal.sh RESULTS SOURCE [FLAG OF EMIT]... -- COMMAND...
#   run-and-seal.sh target/run_results.json my_project --server https://evidence.example.com -- dbt build
#
# It exits with the command's status once the run is sealed, and with 70 if it is not.
set -uo pipefail

usage() {
  echo "usage: run-and-seal.sh RESULTS SOURCE [FLAG OF EMIT]... -- COMMAND..." >&2
  exit 64
}

[[ $# -ge 4 && $1 != -* && $2 != -* ]] || usage
results=$1
# --at dates a crash; a file's own time wins over it.
flags=(--source "$2" --at "$(date -u +%Y-%m-%dT%H:%M:%SZ)")
shift 2
while [[ $# -gt 0 && $1 != -- ]]; do
  flags+=("$1")
  shift
done
[[ $# -ge 2 ]] || usage
shift

# The last run's file is left in place, as `dbt retry` reads it, but must not be taken for this run's.
checksum() { [[ -s $results ]] && cksum <"$results"; }
before=$(checksum)

# In the background, so that a scheduler's time-out stops the engine and is still sealed.
trap 'kill "$!" 2>/dev/null' TERM INT
"$@" &
engine=$!
while kill -0 "$engine" 2>/dev/null; do wait "$engine"; done
wait "$engine"
status=$?
trap - TERM INT
# So that a long job's failure is not taken for a back-fill.
flags+=(--ended-at "$(date -u +%Y-%m-%dT%H:%M:%SZ)")

if after=$(checksum) && [[ $after != "$before" ]]; then
  tickmark emit "$results" "${flags[@]}" && exit "$status"
  # The next run would overwrite the only copy.
  kept=$(mktemp -d unsealed-XXXXXX) && cp "$results" "$kept/"
  manifest=$(dirname "$results")/manifest.json
  [[ -d $kept && -f $manifest ]] && cp "$manifest" "$kept/"
  [[ -d $kept ]] && results=$PWD/$kept/${results##*/}
  what=("$results")
else
  what=(--error "${1##*/} exited with $status and wrote no results")
  # No results are no success, whatever the command says.
  tickmark emit "${what[@]}" "${flags[@]}" && exit $((status == 0 ? 1 : status))
fi
echo "THE RUN WAS NOT SEALED. Mend the error above, then run:" >&2
echo " $(printf ' %q' tickmark emit "${what[@]}" "${flags[@]}")" >&2
exit 70
