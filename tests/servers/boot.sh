#!/usr/bin/env bash
# Process 1 of a test host: gives it a private disk, prints its outside process id, then waits.
# It ends when standard input closes, and the kernel then kills every process on the host.
# Usage: boot.sh NAME DISK HOSTS_FILE [hide|read|write FOLDER]...
set -euo pipefail
name=$1 disk=$2 hosts=$3
shift 3

read -r outside_pid _ </proc/self/stat
mount -t proc proc /proc
echo "$name" >/proc/sys/kernel/hostname
mount --bind "$hosts" /etc/hosts

# Folders that stay visible may lie under ones about to be covered, so open them first.
modes=() folders=() handles=()
while (($#)); do
    exec {handle}<"$2"
    modes+=("$1") folders+=("$2") handles+=("$handle")
    shift 2
done

mount --bind "$disk" /tmp
mount -t tmpfs tmpfs /dev/shm
for i in "${!folders[@]}"; do
    mkdir -p "${folders[i]}"
    if [[ ${modes[i]} == hide ]]; then
        mount -t tmpfs tmpfs "${folders[i]}"
    else
        mount --no-canonicalize --bind "/proc/self/fd/${handles[i]}" "${folders[i]}"
    fi
    if [[ ${modes[i]} == read ]]; then
        mount -o remount,bind,ro "${folders[i]}"
    fi
done
mount -o remount,bind,ro /

echo "$outside_pid"
while read -r _; do :; done
