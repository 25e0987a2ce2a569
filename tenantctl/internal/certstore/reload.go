package certstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/platform"
)

const (
	reloadLimit = 5 * time.Minute
	maxOutput   = 16 << 10
)

// Reload runs a command once for those of the directories that still need it, and returns them and what it printed.
// They need it until it succeeds, so a command that fails or is cut short runs again.
func (s *Store) Reload(ctx context.Context, command string, directories []string) (done []string, output string, err error) {
	if s.DryRun { // The records do not show the installations that the dry run has planned.
		return directories, "", nil
	}
	unlock, err := s.lock(ctx, s.path(command, "reload"))
	if err != nil {
		return nil, "", err
	}
	defer unlock()

	var names []string
	installation := map[string]string{} // The ID that each directory has when the command starts.
	for _, directory := range directories {
		// Taking the record's lock waits for any installation in progress, which the command must come after.
		err := s.Change(ctx, directory, func(r *Record) bool {
			if r.ReloadOwed != "" && r.Request.Exec == command {
				installation[directory] = r.ReloadOwed
				done = append(done, directory)
				names = append(names, r.Request.Names...)
			}
			return false
		})
		if err != nil {
			return nil, "", err
		}
	}
	if len(done) == 0 {
		return nil, "", nil
	}
	output, err = s.run(ctx, command, done, names)
	if err != nil {
		return nil, output, fmt.Errorf("the certificate is installed, but the command %q failed (%w): "+
			"the next request or renewal runs it again", command, err)
	}
	for _, directory := range done {
		err = errors.Join(err, s.Change(ctx, directory, func(r *Record) bool {
			if r.ReloadOwed != installation[directory] {
				return false
			}
			r.ReloadOwed = ""
			return true
		}))
	}
	return done, output, err
}

func (s *Store) run(ctx context.Context, command string, directories, names []string) (string, error) {
	// The output goes to a file. A daemon that the command starts would hold a pipe open, and die when it is closed.
	output, err := os.CreateTemp(s.dir, "output")
	if err != nil {
		return "", err
	}
	if os.Remove(output.Name()) != nil {
		defer os.Remove(output.Name()) // Windows removes no file that is open.
	}
	defer output.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, reloadLimit, fmt.Errorf("it took more than %s", reloadLimit))
	defer cancel()
	cmd := platform.Shell(ctx, command)
	cmd.Dir = "/"
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isLogin),
		"TENANTCTL_CERT_DIRS="+strings.Join(directories, "\n"),
		"TENANTCTL_CERT_NAMES="+strings.Join(names, "\n"),
	)
	err = cmd.Run()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	printed, readErr := io.ReadAll(io.NewSectionReader(output, 0, maxOutput))
	return strings.TrimSpace(string(printed)), errors.Join(err, readErr)
}

// isLogin picks the variables that a server started by the command must not inherit.
func isLogin(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	program, setting, _ := strings.Cut(strings.ToUpper(name), "_") // Windows ignores the case of names.
	return slices.Contains([]string{"BAO", "VAULT", "TENANTCTL"}, program) && (setting == "TOKEN" || setting == "SECRET_ID")
}
