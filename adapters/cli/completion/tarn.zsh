#compdef tarn
_tarn() {
	local -a before candidates
	local flags=false
	before=("${(@Q)words[2,CURRENT-1]}")
	if compset -P 1 '--[^=]##='; then
		before+=("${IPREFIX%=}")
	elif [[ $PREFIX == -* ]]; then
		flags=true
	fi
	candidates=(${(f)"$(${~words[1]} complete --flags=$flags -- "${before[@]}" 2>/dev/null)"})
	if [[ $candidates[1] == :files ]]; then
		_files
	else
		candidates=("${(@)candidates/$'\t'/:}")
		_describe tarn candidates
	fi
}

if [[ $funcstack[1] == _tarn ]]; then
	_tarn "$@" # loaded from $fpath
else
	compdef _tarn tarn
fi
