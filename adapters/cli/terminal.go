package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tarnmem/tarn/domain/plain"
	"github.com/tarnmem/tarn/ports"
)

// Terminal is where a command reads and prints.
type Terminal struct {
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	JSON   bool
}

// print writes value as JSON if that was asked for, and otherwise lets
// forPeople write a page.
func (t *Terminal) print(value any, forPeople func(*page)) error {
	if t.JSON {
		encoder := json.NewEncoder(t.Stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	p := &page{out: tabwriter.NewWriter(t.Stdout, 0, 0, 2, ' ', 0), colour: isTerminal(t.Stdout) && os.Getenv("NO_COLOR") == ""}
	forPeople(p)
	return p.out.Flush()
}

// notef tells the person at the terminal something that is not the result.
func (t *Terminal) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(t.Stderr, printable(fmt.Sprintf(format, args...)))
}

// progress returns a bar on stderr, and the function that clears it. Only a
// terminal shows it.
func (t *Terminal) progress(title string) (ports.Progress, func()) {
	if !isTerminal(t.Stderr) {
		return func(int64, int64) {}, func() {}
	}
	bar := progressbar.NewOptions64(-1,
		progressbar.OptionSetWriter(t.Stderr),
		progressbar.OptionSetDescription(title),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
	)
	update := func(done, total int64) {
		if total > 0 && total != bar.GetMax64() {
			bar.ChangeMax64(total)
		}
		_ = bar.Set64(done)
	}
	return update, func() { _ = bar.Clear() }
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// page is output for people. Whatever it is given stays text: a teammate's
// words cannot steer the terminal.
type page struct {
	out    *tabwriter.Writer
	colour bool
}

// linef writes running text.
func (p *page) linef(format string, args ...any) {
	_, _ = fmt.Fprintln(p.out, strings.ReplaceAll(printable(fmt.Sprintf(format, args...)), "\t", "    "))
}

// row writes one line of a table. Adjacent rows are aligned.
func (p *page) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = strings.Join(strings.Fields(printable(fmt.Sprint(cell))), " ")
	}
	_, _ = fmt.Fprintln(p.out, strings.Join(texts, "\t"))
}

// next shows the command to run next.
func (p *page) next(intro, command string) {
	command = printable(command)
	if p.colour {
		command = "\x1b[1;36m" + command + "\x1b[0m"
	}
	_, _ = fmt.Fprintf(p.out, "\n%s\n  %s\n", printable(intro), command)
}

func printable(text string) string { return plain.Text(text) }
