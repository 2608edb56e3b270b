#compdef perf2pprof

_arguments -s -S \
	'*'{-i+,--input=}'[a recording; - is standard input]:recording:_files' \
	'(-o --output --out-dir)'{-o+,--output=}'[where to write; - is standard output]:profile:_files' \
	'(-f --force)'{-f,--force}'[replace a file that is not an earlier output]' \
	'--format=[the kind of output]:format:(pprof folded autofdo)' \
	'--column=[the column to fold, or for pprof to show first]:column:(samples cpu off_cpu wall)' \
	'--disasm-for=[make -disasm and -weblist of pprof work for this binary]:binary:_files' \
	'--binary=[the binary that an autofdo profile describes]:binary:_files' \
	'*--files-from=[take inputs from a list]:list:_files' \
	'(-o --output)--out-dir=[write DIR/NAME.pb.gz for each NAME.data]:folder:_files -/' \
	'(--merge)--skip-existing[skip inputs whose profile is there]' \
	'(--skip-existing)--merge[sum all inputs into one profile]' \
	'--fold-aslr[share the mapping of a binary among processes]' \
	'--split-by=[write a profile for each process]:unit:(process)' \
	'(--merge --skip-existing)--every=[write a profile for each window of sample time]:duration:(500ms 1s 10s 1m 1h)' \
	'(-j --jobs)'{-j+,--jobs=}'[threads to use]:number:' \
	'*'{-p+,--pid=}'[keep these processes]:process IDs:' \
	'*'{-t+,--tid=}'[keep these threads]:thread IDs:' \
	'*'{-c+,--comms=}'[keep threads with these names]:names:' \
	'*'{-C+,--cpu=}'[keep these CPUs]:CPUs:' \
	'--time=[keep this time span]:start,stop:' \
	'*'{-e+,--event=}'[keep these events]:events:' \
	'--no-join[do not complete cut stacks from other samples]' \
	'--no-kernel[leave out kernel frames]' \
	'--max-stack=[keep the innermost frames of each stack]:number:' \
	'--no-inline[leave out inline frames]' \
	'--merge-unnamed[show all stripped functions of a file as one]' \
	'*--labels=[the labels of samples]:labels:_values -s , label process thread pid tid cpu cgroup data_symbol mem_level pmu guest stack none' \
	'*--fields=[make labels of these tracepoint fields]:fields:' \
	'*--sum=[add a column that totals a tracepoint field]:field:' \
	'--no-wall[do not add the column wall]' \
	'--symfs=[seek every recorded path under this folder]:folder:_files -/' \
	'--buildid-dir=[the build-ID cache of perf]:folder:_files -/' \
	'*--debug-dir=[also seek binaries and debug files in this folder]:folder:_files -/' \
	'--debuginfod[fetch missing files from DEBUGINFOD_URLS]' \
	'--kallsyms=[the symbols of the recorded kernel]:file:_files' \
	'(-k --vmlinux)'{-k+,--vmlinux=}'[the recorded kernel, for lines and inlines]:file:_files' \
	'*--source-map=[rewrite the start of source paths]:OLD=NEW:' \
	'*--plugin-dir=[seek architecture plugins in this folder first]:folder:_files -/' \
	'--list-plugins[list the plugins found]' \
	'--check-plugin=[validate a plugin, and try it on a binary]:plugin:_files -g "*.so"' \
	'--disassembly=[also compare the plugin with the output of objdump -d]:file:_files' \
	'--mnemonics=[how objdump spells the calls of a new machine]:file:_files' \
	'--report=[describe each conversion in JSON]:file:_files' \
	'--strict[status 3 if anything was damaged, lost or missing]' \
	'(-q --quiet)'{-q,--quiet}'[print only errors]' \
	'(-v --verbose)'{-v,--verbose}'[list the paths tried for each binary]' \
	'(- *)'{-h,--help}'[print help]' \
	'(- *)'{-V,--version}'[print the version]' \
	'*:recording:_files'
