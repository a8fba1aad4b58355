#!/bin/sh
# On Debian and its relatives, installs what Qt and OpenGL need, and any packages named as
# arguments. Without the rights, prints the line that does.
set -eu
command -v dpkg-query >/dev/null || exit 0

wanted="libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-0 libdbus-1-3 libfontconfig1
    fonts-dejavu-core libgomp1 libx11-xcb1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4
    libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-xkb1 $*"
"${PYTHON:-python3}" -c "import ensurepip" 2>/dev/null || wanted="$wanted python3-venv"

# A renamed package, such as libglib2.0-0t64, still provides its old name.
present=$(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides} \n' |
    grep '^installed ' | tr ',' ' ')
missing=
for package in $wanted; do
    case "$present" in *" $package "*) ;; *) missing="$missing $package" ;; esac
done
[ -n "$missing" ] || exit 0

install="apt-get update && apt-get install -y --no-install-recommends$missing"
if [ "$(id -u)" = 0 ]; then
    DEBIAN_FRONTEND=noninteractive sh -c "$install"
elif sudo -n true 2>/dev/null; then
    sudo sh -c "$install"
else
    echo "Some system libraries are missing. Run this line, then try again:" >&2
    echo "sudo sh -c '$install'" >&2
    exit 1
fi
