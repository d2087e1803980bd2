#!/bin/sh
# Stand-in for nvidia-bug-report.sh, after the behaviour of that in Debian 13's nvidia-driver-bin 550.163.01.
# As there, each section is a gzip member of its own, logs are copied as they are, temporary files go to the working
# directory, no program has a deadline, and safe mode asks no GPU.
report=nvidia-bug-report.log flags=$* safe=
while [ $# -gt 0 ]; do
    case $1 in
        -o | --output-file) report=$2 && shift ;;
        --safe-mode) safe=yes ;;
        --extra-system-data) ;;
        *) echo "nvidia-bug-report.sh [OPTION]..." && exit 1 ;;
    esac
    shift
done
[ "$(id -u)" = 0 ] || { echo "ERROR: Please run nvidia-bug-report.sh as root." && exit 1; }
[ ! -f "$report.gz" ] || mv "$report.gz" "$report.old.gz"
touch "$report.gz" 2>/dev/null || { echo "ERROR: Working directory is not writable" && exit 1; }

section() { "$@" 2>&1 | gzip -c >>"$report.gz"; }
file() { if [ -f "$1" ]; then echo "*** $1" && cat "$1"; else echo "*** $1 does not exist"; fi; }

printf 'Running nvidia-bug-report.sh...'
section printf 'Start of NVIDIA bug report log file.\ncommand line flags: %s\n' "$flags"
section file /var/log/nvidia-installer.log
for boot in -0 -1 -2; do
    section sh -c "journalctl -b $boot | grep -e NVRM -e nvidia-"
done
section dmesg
section file /proc/driver/nvidia/version
if [ "$safe" ]; then
    section echo "Skipping nvidia-smi, vulkaninfo etc. due to --safe-mode argument."
else
    touch "nvidia-nvml-temp$$.log"
    section sh -c 'echo nvidia-smi --query; nvidia-smi -q -x; nvidia-smi nvlink -s'
    rm "nvidia-nvml-temp$$.log"
fi
section file /var/log/fabricmanager.log
section echo "End of NVIDIA bug report log file."
echo " complete."
