# bash completion for perf2pprof
# shellcheck shell=bash

_perf2pprof() {
	local flags='--input --output --force --format --column --disasm-for --binary --files-from --out-dir
		--skip-existing --merge --fold-aslr --split-by --every --jobs --pid --tid --comms --cpu
		--time --event --no-join --no-kernel --max-stack --no-inline --merge-unnamed --labels --fields
		--sum --no-wall --symfs --buildid-dir --debug-dir --debuginfod --kallsyms --vmlinux
		--source-map --plugin-dir --list-plugins --check-plugin --disassembly --mnemonics
		--report --strict --quiet --verbose --help --version'
	local labels='process thread pid tid cpu cgroup data_symbol mem_level pmu guest stack none'
	local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]}
	local choices=()

	# bash makes three words of --flag=value.
	if [[ $word == = ]]; then
		word=
	elif [[ $flag == = ]]; then
		flag=${COMP_WORDS[COMP_CWORD - 2]}
	fi

	COMPREPLY=()
	case $flag in
	--format) choices=(-W 'pprof folded autofdo') ;;
	--split-by) choices=(-W process) ;;
	--every) choices=(-W '500ms 1s 10s 1m 1h') ;;
	--column) choices=(-W 'samples cpu off_cpu wall') ;;
	--labels)
		choices=(-P "${word%"${word##*,}"}" -W "$labels")
		word=${word##*,}
		;;
	--out-dir | --symfs | --buildid-dir | --debug-dir | --plugin-dir)
		compopt -o dirnames 2>/dev/null
		;;
	-j | --jobs | -p | --pid | -t | --tid | -c | --comms | -C | --cpu | --time | -e | --event | \
		--max-stack | --fields | --sum | --source-map) ;;
	*)
		if [[ $word == -* ]]; then
			choices=(-W "$flags")
		else
			compopt -o default 2>/dev/null
		fi
		;;
	esac
	((${#choices[@]} == 0)) || mapfile -t COMPREPLY < <(compgen "${choices[@]}" -- "$word")
}

complete -F _perf2pprof perf2pprof
