package main

import (
	"context"

	"github.com/tenantzone/tenantzone/integration/internal/bench/consolebench"
)

var consoleGroup = group{parts: []string{consolebench.Part}, run: runConsole}

func runConsole(ctx context.Context, s settings, _ []string) error {
	return consolebench.Run(ctx, consolebench.Settings{Report: s.report, Host: s.host, Dir: s.dir, Runs: s.runs, Quick: s.quick})
}
