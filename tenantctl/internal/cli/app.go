package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// app is one run of the program: its session, and where it prints. Only report and progress are safe for concurrent use.
type app struct {
	session *session.Session
	json    bool
	// started is set once the command line has been accepted. An error before that is a usage error.
	started bool

	outputMu       sync.Mutex
	stdout, stderr io.Writer
	reported       bool
}

func newApp(stdout, stderr io.Writer) *app {
	a := &app{stdout: stdout, stderr: stderr}
	a.session = &session.Session{Progress: func(line string) { a.progress("%s", line) }}
	return a
}

// outcome is the part that every result has. In a dry run, Changed is what would be.
type outcome struct {
	Changed bool `json:"changed"`
	DryRun  bool `json:"dry_run,omitempty"`
}

func (a *app) outcome(changed bool) outcome { return outcome{changed, a.session.DryRun} }

// summary is the last line of the text of a command that writes.
func (o outcome) summary() string {
	switch {
	case !o.Changed:
		return "no change"
	case o.DryRun:
		return "would change (dry run)"
	}
	return "changed"
}

// result is what a command prints. Its exported fields are its JSON.
type result interface{ Text() string }

func (a *app) report(r result) error {
	a.outputMu.Lock()
	defer a.outputMu.Unlock()
	a.reported = true
	if a.json {
		return newJSONEncoder(a.stdout).Encode(r)
	}
	text := strings.TrimSuffix(printable(r.Text()), "\n")
	if text == "" {
		return nil
	}
	_, err := fmt.Fprintln(a.stdout, text)
	return err
}

// progress writes one line to standard error.
func (a *app) progress(format string, args ...any) {
	a.outputMu.Lock()
	defer a.outputMu.Unlock()
	_, _ = fmt.Fprintln(a.stderr, strings.ReplaceAll(printable(fmt.Sprintf(format, args...)), "\n", " "))
}

type failure struct {
	Error string     `json:"error"`
	Code  fault.Kind `json:"code"`
}

func (failure) Text() string { return "" }

// fail writes an error to standard error, and also to standard output if that is JSON and has no result yet.
func (a *app) fail(err error) {
	if !a.reported {
		_ = a.report(failure{err.Error(), fault.KindOf(err)})
	}
	for line := range strings.Lines(err.Error()) {
		a.progress("tenantctl: %s", strings.TrimSuffix(line, "\n"))
	}
}

// printable keeps a server's or a guest's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
