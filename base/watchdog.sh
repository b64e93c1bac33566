# Wait until standard input closes, then end a process group and remove a folder. watchdog.py starts it.
# Usage: sh watchdog.sh GROUP GRACE_S FOLDER. GROUP and FOLDER may be empty.
group=$1 grace_s=$2 folder=$3

# The watchdog may belong to the group that it ends.
trap '' TERM
read -r orderly

if [ "$group" ]; then
  if [ "$grace_s" != 0 ]; then
    kill -s TERM -- "-$group"
    sleep "$grace_s"
  fi
  kill -s KILL -- "-$group"
fi

if [ "$folder" ]; then
  # After a kill, the owner's other processes may write to the folder for a few seconds more.
  for _ in 1 2 3 4 5 6; do
    chmod -R u+rwx "$folder"
    rm -rf -- "$folder"
    if [ "$orderly" ]; then break; fi
    sleep 1
  done
fi
