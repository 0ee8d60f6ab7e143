package cli

import (
	"embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// The scripts ask `tarn complete` at each Tab, so they outlast upgrades.
//
//go:embed completion
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCommand) Help() string {
	return "Add one line to your shell's start-up file:\n\n" +
		"  ~/.bashrc                    eval \"$(tarn completion bash)\"\n" +
		"  ~/.zshrc, after compinit     eval \"$(tarn completion zsh)\"\n" +
		"  ~/.config/fish/config.fish   tarn completion fish | source"
}

func (c completionCommand) Run(terminal *Terminal) error {
	script, err := completionScripts.ReadFile("completion/tarn." + c.Shell)
	if err != nil {
		return err
	}
	if terminal.JSON {
		return terminal.print(map[string]string{"script": string(script)}, nil)
	}
	_, err = terminal.Stdout.Write(script)
	return err
}

// completeCommand prints what may follow its words: a candidate, a tab and a
// description on each line, or wantFiles alone. The shell does the matching.
type completeCommand struct {
	Flags bool     `help:"The word being typed begins with a dash."`
	Words []string `arg:"" optional:"" help:"The words between tarn and that one."`
}

const wantFiles = ":files"

func (c completeCommand) Run(terminal *Terminal) error {
	parser, err := kong.New(&commandLine{})
	if err != nil {
		return err
	}
	at := place{command: parser.Model.Node}
	for _, word := range c.Words {
		at.pass(word)
	}
	var text strings.Builder
	for _, candidate := range at.candidates(c.Flags) {
		fmt.Fprintln(&text, candidate)
	}
	_, err = io.WriteString(terminal.Stdout, text.String())
	return err
}

// place is how far a command line has come in the grammar.
type place struct {
	command   *kong.Node
	arguments int
	pending   *kong.Flag // whose value comes next
	literal   bool       // after "--"
}

func (p *place) flags() []*kong.Flag { return slices.Concat(p.command.AllFlags(true)...) }

func (p *place) pass(word string) {
	switch {
	case p.pending != nil:
		if word != "=" { // bash makes a word of it
			p.pending = nil
		}
	case word == "--":
		p.literal = true
	case len(word) > 1 && word[0] == '-' && !p.literal:
		for _, flag := range p.flags() {
			if (word == "--"+flag.Name || word == "-"+string(flag.Short)) && !flag.IsBool() {
				p.pending = flag
			}
		}
	default:
		if i := slices.IndexFunc(p.command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 && p.arguments == 0 {
			p.command = p.command.Children[i]
		} else {
			p.arguments++
		}
	}
}

func (p *place) candidates(flags bool) (all []string) {
	describe := func(word, help string) {
		sentence, _, _ := strings.Cut(help, ". ")
		all = append(all, word+"\t"+strings.TrimSuffix(sentence, "."))
	}
	switch positional := p.command.Positional; {
	case p.pending != nil:
		return valuesOf(p.pending.Value, p.pending.PlaceHolder)
	case flags && !p.literal:
		for _, flag := range p.flags() {
			describe("--"+flag.Name, flag.Help)
		}
	case len(positional) > 0:
		if argument := positional[min(p.arguments, len(positional)-1)]; p.arguments < len(positional) || argument.IsCumulative() {
			return valuesOf(argument, argument.Name)
		}
	case p.arguments == 0:
		for _, child := range p.command.Children {
			if !child.Hidden {
				describe(child.Name, child.Help)
			}
		}
	}
	return all
}

func valuesOf(value *kong.Value, shownAs string) []string {
	if value.Tag.Type == "path" || slices.Contains([]string{"file", "path", "dir"}, strings.ToLower(shownAs)) {
		return []string{wantFiles}
	}
	return slices.DeleteFunc(value.EnumSlice(), func(choice string) bool { return choice == "" })
}
