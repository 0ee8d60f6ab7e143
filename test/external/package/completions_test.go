package package_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// typist runs the shell $1 on a terminal, and enters $2. It then types each further
// argument and a Tab, and has the shell print the line.
const typist = `zmodload zsh/zpty
zpty shell $1
zpty -w shell "$2; echo REA''DY"
zpty -r shell seen '*READY*'
for line in "${@:3}"; do
	zpty -w -n shell "$line"$'\t\C-e END\C-aecho GO""T \r'
	zpty -r shell seen '*GOT *END*'
	print -r -- "$seen"
done
zpty -d shell`

// testCompletions presses Tab in each real shell, with the package's scripts.
func testCompletions(t *testing.T, root string) {
	dir, share := t.TempDir(), filepath.Join(root, "usr/share")
	must(t, os.WriteFile(filepath.Join(dir, "notes.md"), nil, 0o600))
	env := []string{"PATH=" + filepath.Join(root, "usr/bin") + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TERM=xterm", "EDITOR=", "VISUAL="}
	cases := map[string]string{
		"tarn reca":                       "recall",
		"tarn --json serve rem":           "remote",
		"tarn serve remote --metr":        "--metrics-listen",
		"tarn setup cl":                   "claude-code",
		"tarn import no":                  "notes.md",
		"tarn serve remote --tls-cert=no": "--tls-cert=notes.md",
	}
	for name, shell := range map[string][]string{
		"bash":          {"bash --norc", "source " + share + "/bash-completion/completions/tarn"},
		"zsh":           {"zsh -f", "fpath+=" + share + "/zsh/vendor-completions; autoload compinit; compinit -uD"},
		"zsh with eval": {"zsh -f", `autoload compinit; compinit -uD; eval "$(tarn completion zsh)"`},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		session := exec.CommandContext(ctx, "zsh", "-fc", typist, "typist", shell[0], shell[1])
		session.Dir, session.Env = dir, env
		for typed := range cases {
			session.Args = append(session.Args, typed)
		}
		screen := output(t, session)
		for typed, word := range cases {
			if want := "GOT " + typed[:strings.LastIndex(typed, " ")+1] + word + " END"; !strings.Contains(screen, want) {
				t.Errorf("%s: want %q among %q", name, want, regexp.MustCompile(`GOT .*END`).FindAllString(screen, -1))
			}
		}
	}
	for typed, word := range cases {
		offered := output(t, command(t, dir, env, "fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", share+"/fish/vendor_completions.d/tarn.fish", typed))
		if first, _, _ := strings.Cut(strings.TrimSpace(offered), "\t"); first != word {
			t.Errorf("fish: %q offers %q, want %q", typed, offered, word)
		}
	}
}
