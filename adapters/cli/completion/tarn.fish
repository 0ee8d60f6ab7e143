# fish completion for tarn
function __tarn_complete
    set -l words (commandline -opc)
    set -l current "$(commandline -ct)"
    set -l flags false
    set -l prefix ''
    if string match -qr -- '^--[^=]+=' $current
        set -l parts (string split -m1 = -- $current)
        set -a words $parts[1]
        set prefix $parts[1]=
        set current $parts[2]
    else if string match -q -- '-*' $current
        set flags true
    end
    set -l candidates (command tarn complete --flags=$flags -- $words[2..] 2>/dev/null)
    if test "$candidates[1]" = :files
        set candidates (__fish_complete_path $current)
    end
    string join \n -- $prefix$candidates
end
complete -c tarn -f -a '(__tarn_complete)'
