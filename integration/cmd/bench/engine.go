package main

import (
	"context"

	"github.com/tenantzone/tenantzone/integration/internal/bench/signbench"
)

var engineGroup = group{parts: []string{signbench.SigningPart}, run: runEngine}

func runEngine(ctx context.Context, s settings, _ []string) error {
	return signbench.Signing(ctx, signbench.Settings{Report: s.report, Host: s.host, Dir: s.dir, Runs: s.runs, Quick: s.quick})
}
