# Runs a server until its lifeline closes, then removes its run directory.
# Arguments: the run directory, then the server's command. Descriptor 4 is the lifeline.
run=$1
shift
trap '' HUP
"$@" 4<&- &
server=$!
{
    read -r _ <&4
    # Again and again, because a server that has only just started still ignores the signal.
    while kill -INT "$server"; do sleep 1; done
} >/dev/null 2>&1 3<&- &
wait "$server"
kill -KILL $! 2>/dev/null
wait 2>/dev/null
exec rm -rf "$run"
