# shellcheck shell=bash
# What hack/tool.sh takes from Debian's or Ubuntu's packages.

# install_packages installs them for the whole system, where there is apt. The caller checks the result.
install_packages() {
	local as_root=(env)
	if ! have apt-get; then return; fi
	if [[ $EUID != 0 ]]; then as_root=(sudo); fi
	echo "Installing the packages $*" >&2
	{ "${as_root[@]}" apt-get -qq update && "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@"; } >&2 || true
}

# enter_apt PREFIX changes to a scratch directory, and sets the options that keep apt inside it.
enter_apt() {
	umask 022
	mkdir -p "$1/bin" "$1/apt/lists/partial" "$1/apt/archives/partial"
	cd "$1/apt" || return
	options=(-qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
	apt-get "${options[@]}" update
}

# unpack PREFIX PACKAGE puts the package, and what it needs that is not installed, in PREFIX/files. It needs no root and starts no service.
unpack() (
	enter_apt "$1"
	apt-get "${options[@]}" install --download-only --no-install-recommends --reinstall "$2"
	for package in archives/*.deb; do dpkg-deb --extract "$package" "$1/files"; done
	rm -rf "$1/apt"
)

# wrap PREFIX PROGRAM [NAME=VALUE...] puts a script in PREFIX/bin that runs an unpacked program with its libraries.
wrap() {
	local libraries script=$1/bin/${2##*/}
	libraries=$(printf '%s:' "$1"/files/{usr/,}lib/*-linux-gnu*)
	printf '#!/bin/bash\nexec env%s "$@"\n' "$(printf ' %q' "LD_LIBRARY_PATH=${libraries%:}" "${@:3}" "$2")" >"$script"
	chmod 755 "$script"
}

# Older releases have promtool inside the prometheus package.
promtool_from_apt() (
	enter_apt "$1"
	apt-get "${options[@]}" download promtool 2>/dev/null || apt-get "${options[@]}" download prometheus
	dpkg-deb --extract ./*.deb files
	mv files/usr/bin/promtool "$1/bin/"
	rm -rf "$1/apt"
)

pgbouncer_from_apt() {
	unpack "$1" pgbouncer
	wrap "$1" "$1/files/usr/sbin/pgbouncer"
}

postgres_from_apt() {
	local program version
	unpack "$1" postgresql
	version=$(ls "$1/files/usr/lib/postgresql")
	# The client's programs were not unpacked if they are installed.
	for program in {,"$1/files"}"/usr/lib/postgresql/$version/bin"/*; do
		if [[ -x $program ]]; then wrap "$1" "$program"; fi
	done
}

rabbitmq_from_apt() {
	local erlang=$1/files/usr/lib/erlang
	unpack "$1" rabbitmq-server
	if [[ ! -d $erlang/bin ]]; then erlang=/usr/lib/erlang; fi
	# Debian's erl is a script that has the usual place written into it.
	sed "s|/usr/lib/erlang|$erlang|" "$erlang/bin/erl" >"$1/erl"
	chmod 755 "$1/erl"
	wrap "$1" "$1/erl"
	wrap "$1" "$erlang"/erts-*/bin/epmd
	wrap "$1" "$1"/files/usr/lib/rabbitmq/lib/*/sbin/rabbitmq-server
}
