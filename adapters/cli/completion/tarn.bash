# bash completion for tarn
_tarn() {
	local current=${COMP_WORDS[COMP_CWORD]} flags=false candidate
	[[ $current == = ]] && current=
	[[ $current == -* ]] && flags=true
	COMPREPLY=()
	while IFS=$'\t' read -r candidate _; do
		if [[ $candidate == :files ]]; then
			compopt -o default 2>/dev/null
		elif [[ -n $candidate && $candidate == "$current"* ]]; then
			COMPREPLY+=("$candidate")
		fi
	done <<<"$("${1/#\~/$HOME}" complete --flags=$flags -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)"
}
complete -F _tarn tarn
