// Package cli is tarn's command line. Each command is a struct of flags with a
// Run method, whose parameters name all that the command needs.
package cli

import (
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tarnmem/tarn/ports"
)

type commandLine struct {
	JSON bool `help:"Print one JSON value."`

	Setup   setupCommand   `cmd:"" group:"agents" help:"Connect Claude Code and Codex to tarn."`
	Capture captureCommand `cmd:"" group:"agents" help:"Learn from the agents' past conversations."`
	Service serviceCommand `cmd:"" group:"agents" help:"Keep 'serve local' running, under systemd or launchd."`
	Hook    hookCommand    `cmd:"" group:"agents" help:"Answer a client's hook, whose payload is on stdin. Always exits 0."`
	Scrub   scrubCommand   `cmd:"" group:"agents" hidden:"" help:"Clear the database's files of what was erased."`

	Remember rememberCommand `cmd:"" group:"memory" help:"Store a memory in the current folder's project."`
	Recall   recallCommand   `cmd:"" creates:"no" group:"memory" help:"Find and read memories."`
	Console  consoleCommand  `cmd:"" group:"memory" help:"Browse memories, pools and health in a web browser."`
	Resolve  resolveCommand  `cmd:"" group:"memory" help:"Mark memories as done with, so that recall leaves them out."`
	Reopen   reopenCommand   `cmd:"" group:"memory" help:"Make resolved memories active again."`
	Forget   forgetCommand   `cmd:"" group:"memory" help:"Erase memories for good, here and in their pools."`
	Project  projectCommand  `cmd:"" creates:"no" group:"memory" help:"Show this folder's project, and bring along the memories of another name."`
	MCP      mcpCommand      `cmd:"" name:"mcp" group:"memory" help:"Serve memories to an agent, over standard input and output."`
	Import   importCommand   `cmd:"" group:"memory" help:"Store memories from JSON lines or Markdown notes."`
	Export   exportCommand   `cmd:"" creates:"no" group:"memory" help:"Print memories as JSON lines that import reads back."`

	Pool     poolCommand     `cmd:"" group:"team" help:"Create, join and manage pools of shared memories."`
	Share    shareCommand    `cmd:"" group:"team" help:"Give memories to a pool."`
	Sync     syncCommand     `cmd:"" group:"team" help:"Send and receive the memories of every pool."`
	Personal personalCommand `cmd:"" group:"team" help:"Keep all of your memories on all of your own devices."`
	Repair   repairCommand   `cmd:"" group:"team" help:"Apply the safe remedies, and rebuild derived data."`
	Status   statusCommand   `cmd:"" group:"team" help:"Show this device, its pools and their problems."`

	Serve    serveCommand    `cmd:"" group:"relay" help:"Run a relay, or this device's background work."`
	Grant    grantCommand    `cmd:"" creates:"no" group:"relay" help:"Say who may create a pool on this relay."`
	Operator operatorCommand `cmd:"" creates:"no" group:"relay" help:"Sign in to the relay's console, or replace its operator token."`
	Migrate  migrateCommand  `cmd:"" group:"relay" help:"Inspect, upgrade and verify database schemas."`
	Shard    shardCommand    `cmd:"" creates:"no" group:"relay" help:"Add, empty and remove the relay's databases."`
	Move     moveCommand     `cmd:"" creates:"no" group:"relay" help:"Move pools and buckets between shards, while they are served."`
	Cluster  clusterCommand  `cmd:"" creates:"no" group:"relay" help:"Show the relay's processes."`
	HA       haCommand       `cmd:"" name:"ha" group:"relay" help:"Keep replicated PostgreSQL safe across failovers."`
	Job      jobCommand      `cmd:"" creates:"no" group:"relay" help:"Show, retry and drop the relay's background work."`

	Backup   backupCommand   `cmd:"" group:"data" help:"Write an instance or a relay to one verified file."`
	Restore  restoreCommand  `cmd:"" group:"data" help:"Fill empty databases from a backup."`
	Transfer transferCommand `cmd:"" group:"data" help:"Copy an instance or a relay between SQLite and PostgreSQL."`

	Config  configCommand  `cmd:"" group:"about" help:"Show the settings in effect."`
	Version versionCommand `cmd:"" group:"about" help:"Show tarn's version."`

	Completion completionCommand `cmd:"" group:"about" help:"Print the Tab completion script for bash, zsh or fish."`
	Complete   completeCommand   `cmd:"" group:"about" hidden:"" help:"Answer a completion script."`
}

var groups = []kong.Group{
	{Key: "agents", Title: "Agents:"},
	{Key: "memory", Title: "Memory:"},
	{Key: "team", Title: "Teams:"},
	{Key: "relay", Title: "Relay and databases:"},
	{Key: "data", Title: "Backups and transfers:"},
	{Key: "about", Title: "About:"},
}

// ErrHelpShown ends a run that only asked for help.
var ErrHelpShown = errors.New("help shown")

// A Command is what a command line asks for.
type Command struct {
	Run reflect.Value // a method
	// CreatesNothing is set where the nearest creates tag says "no": the command
	// looks at or changes only a database that exists.
	CreatesNothing bool
}

func commandOf(node *kong.Node) Command {
	command := Command{Run: node.Target.Addr().MethodByName("Run")}
	for node.Type == kong.CommandNode && !node.Tag.Has("creates") {
		node = node.Parent
	}
	command.CreatesNothing = node.Type == kong.CommandNode && node.Tag.Get("creates") == "no"
	return command
}

// Parse reads args, and returns the chosen command.
func Parse(args []string, terminal *Terminal) (Command, error) {
	args = withUsualSpellings(args)
	line := grammarFor(args)
	helped := false
	parser, err := kong.New(line.Interface(),
		kong.Name("tarn"),
		kong.Description("A durable, private, shared memory for coding agents."),
		kong.Writers(terminal.Stdout, io.Discard),
		kong.Exit(func(int) { helped = true }),
		kong.ExplicitGroups(groups),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
	if err != nil {
		return Command{}, err
	}
	parsed, err := parser.Parse(shieldWords(args))
	switch {
	case helped:
		return Command{}, ErrHelpShown
	case err != nil:
		terminal.JSON = asksForJSON(args)
		return Command{}, usageError(err, args)
	}
	terminal.JSON = line.Elem().FieldByName("JSON").Bool()
	return commandOf(parsed.Selected()), nil
}

// withUsualSpellings takes the ways in which other programs are asked for their
// help and version.
func withUsualSpellings(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return slices.Concat(args[1:], []string{"--help"})
	case args[0] == "--version":
		return slices.Concat([]string{"version"}, args[1:])
	}
	return args
}

// grammarFor returns a new command line that has only the command that args
// begin with, if they do. Building all the others is a quarter of a start.
func grammarFor(args []string) reflect.Value {
	all := reflect.TypeFor[commandLine]()
	command, ok := all.FieldByNameFunc(func(name string) bool { return len(args) > 0 && strings.ToLower(name) == args[0] })
	if _, isCommand := command.Tag.Lookup("cmd"); !ok || !isCommand {
		return reflect.New(all)
	}
	flag, _ := all.FieldByName("JSON")
	return reflect.New(reflect.StructOf([]reflect.StructField{flag, command}))
}

// asksForJSON finds the flag in a command line that did not parse.
func asksForJSON(args []string) bool {
	for _, arg := range args {
		if arg == "--json" || arg == "--" {
			return arg == "--json"
		}
	}
	return false
}

// misplacedURL finds a URL in an argument, which the parser's message may quote.
var misplacedURL = regexp.MustCompile(`(?s)\w+://.*`)

func usageError(err error, args []string) error {
	message := err.Error()
	for _, arg := range args {
		if url := strings.TrimSpace(misplacedURL.FindString(arg)); url != "" {
			shown, quoted := ports.NewDatabaseURL(url).String(), strconv.Quote(url)
			message = strings.NewReplacer(url, shown, quoted[1:len(quoted)-1], shown).Replace(message)
		}
	}
	usage := ports.ErrUsage.Withf("%s", message)
	if takesWords(args) && strings.HasPrefix(message, "unknown flag") {
		return usage.WithHint("to give it as a word, put it after the flags and --; --help lists the flags")
	}
	failed, ok := errors.AsType[*kong.ParseError](err)
	if !ok {
		return usage
	}
	reached := failed.Context.Selected()
	if reached == nil {
		if meant := commandsNamed(failed.Context.Model.Node, args[0]); len(meant) > 0 {
			return usage.WithHint("try %s", strings.Join(meant, ", or "))
		}
		return usage
	}
	if len(reached.Children) > 0 && !strings.Contains(message, "flag") {
		names := ports.Map(reached.Children, func(child *kong.Node) string { return child.Name })
		if strings.HasPrefix(message, "expected") {
			usage = usage.Withf("`tarn %s` needs a command", reached.Path())
		}
		return usage.WithHint("give one of %s; `tarn %s --help` says what each does", ports.Join(names), reached.Path())
	}
	return usage.WithHint("run `tarn %s --help`", reached.Path())
}

// commandsNamed finds `tarn recall search` for someone who typed `tarn search`.
func commandsNamed(root *kong.Node, name string) (commands []string) {
	for _, leaf := range root.Leaves(true) {
		if leaf.Name == name {
			commands = append(commands, "`"+leaf.FullPath()+"`")
		}
	}
	return commands
}
