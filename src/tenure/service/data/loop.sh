#!/bin/sh
# A job with no Python. It works in units, saves when it is given notice, and resumes.
#
#     loop.sh UNITS SECONDS_PER_UNIT
set -eu

if [ $# -ne 2 ]; then
    echo "usage: loop.sh UNITS SECONDS_PER_UNIT" >&2
    exit 2
fi
units=$1 seconds=$2 finished=0
checkpoint=${TENURE_WORKDIR:-.}/checkpoint-${TENURE_WORKER:-0}

report() {
    printf '{"event": "%s", "done": %d, "total": %d}\n' "$1" "$finished" "$units" \
        >>"${TENURE_PROGRESS:-/dev/null}" || true
}

if [ -f "$checkpoint" ]; then
    read -r finished <"$checkpoint"
    echo "resumed at $finished of $units"
    report restore
else
    report start
fi

while [ "$finished" -lt "$units" ]; do
    if [ -e "${TENURE_NOTICE:-}" ]; then
        report notice
        report checkpointing
        echo "$finished" >"$checkpoint.new"
        mv "$checkpoint.new" "$checkpoint"
        report checkpoint
        echo "saved at $finished of $units"
        exit 0
    fi
    sleep "$seconds"
    finished=$((finished + 1))
    report progress
done

rm -f "$checkpoint"
echo "finished $units"
report finish
