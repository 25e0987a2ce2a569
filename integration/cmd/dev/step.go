package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// step is one command of the tour.
type step struct {
	command string
	// needs is the programs that command runs, besides bao. If one is missing, inGo runs in its place.
	needs []string
	inGo  func(context.Context) (output string, err error)
	// want must be in the output.
	want string
	// refused says that the command must fail.
	refused bool
}

func heading(text string) { fmt.Printf("\n== %s\n\n", text) }

// show prints a command, and reports whether the programs that it needs are there.
func show(ctx context.Context, command string, needs ...string) bool {
	fmt.Println("$ " + command)
	for _, name := range needs {
		if !installed(ctx, name) {
			fmt.Printf("(%s is not installed, so this step is done in Go)\n", name)
			return false
		}
	}
	return true
}

func installed(ctx context.Context, name string) bool {
	if name == "openssl" {
		// LibreSSL goes by the same name, and takes other options.
		version, err := exec.CommandContext(ctx, name, "version").Output()
		return err == nil && strings.HasPrefix(string(version), "OpenSSL")
	}
	_, err := exec.LookPath(name)
	return err == nil
}

// do shows a step, runs it, and checks what came of it.
func (d *demo) do(ctx context.Context, s step) error {
	var output string
	var err error
	if show(ctx, s.command, s.needs...) {
		output, err = d.runInShell(ctx, s.command)
	} else {
		output, err = s.inGo(ctx)
	}
	if output = strings.TrimSpace(output); output != "" {
		fmt.Println(output)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case s.refused && err == nil:
		return fmt.Errorf("that should have been refused, with %q", s.want)
	case !s.refused && err != nil:
		return fmt.Errorf("that step failed: %w", err)
	case !strings.Contains(output, s.want):
		return errors.Join(fmt.Errorf("that step should have printed %q", s.want), err)
	}
	return nil
}

// startInShell runs a command where the user would: in the state directory, with env sourced.
func (d *demo) startInShell(command, logName string) (*proc.Process, error) {
	cmd := exec.Command("/bin/sh", "-c", ". ./env\n"+command)
	cmd.Dir, cmd.Env = d.state.dir, stack.Environ()
	return proc.Start(cmd, d.state.path(logName))
}

func (d *demo) runInShell(ctx context.Context, command string) (string, error) {
	process, err := d.startInShell(command, "tour.log")
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	err = process.Wait()
	return process.OwnLog(), err
}
