package certificates

import (
	"context"
	"errors"
	"strings"
)

// reload runs each command that the results have pending, once however many share it, and notes the outcome in them.
// What a command prints goes to the session's progress.
func (m *manager) reload(ctx context.Context, results []Result) error {
	var commands []string
	directories := map[string][]string{} // By command.
	byDirectory := map[string]*Result{}
	for i, result := range results {
		command := result.pendingCommand
		if command == "" {
			continue
		}
		if directories[command] == nil {
			commands = append(commands, command)
		}
		directories[command] = append(directories[command], result.Directory)
		byDirectory[result.Directory] = &results[i]
	}
	var failures error
	for _, command := range commands {
		reloaded, output, err := m.store.Reload(ctx, command, directories[command])
		for line := range strings.Lines(output) {
			m.session.Progressf("%s", strings.TrimRight(line, "\r\n"))
		}
		for _, directory := range reloaded {
			byDirectory[directory].Reloaded = true
		}
		if err != nil {
			failures = errors.Join(failures, err)
			for _, directory := range directories[command] {
				byDirectory[directory].Error = err.Error()
			}
		}
	}
	return failures
}
